"""The workflow that `cfy deployments update` runs on a manager.

Cloudify's own stores the new inputs before it checks them, answers a failure with a reinstall, and ends well if that
is skipped. This one checks first, then runs Cloudify's without reinstalls, and fails if that has left work undone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cloudify.decorators import workflow
from cloudify.exceptions import NonRecoverableError, WorkflowFailed
from cloudify.plugins import workflows as stock
from cloudify.state import workflow_parameters
from cloudify.workflows.tasks import TASK_FAILED

from .deployment import CLUSTER, is_ours
from .engines import Json
from .state import KEY
from .updates import CHANGES, LOSSES, drift_errors, modified_instances
from .waiting import describe_failures

CHECK_DRIFT = "cloudify.interfaces.lifecycle.check_drift"
NOT_INSTALLED = ("uninitialized", "deleted")


class Refusal(NonRecoverableError):  # type: ignore[misc]
    # Makes the message the execution's error, in place of a traceback.
    hide_traceback = True


@workflow  # type: ignore[untyped-decorator]
def update(ctx: Any, update_id: str | None = None, preview: bool = False, **options: Any) -> None:
    if update_id is None:
        raise Refusal("[bad-parameters] Start this workflow with `cfy deployments update`, on a manager.")
    _refuse_reinstall(ctx, options)
    # A preview makes the new plan. It must not store its state, which would mark the update as successful.
    with _not_storing(ctx, "state"):
        stock.update(ctx, update_id=update_id, preview=True)
    planned = ctx.get_deployment_update(update_id)
    losses = _check(ctx, planned)
    if preview:
        for loss in losses:
            ctx.logger.warning(loss)
        ctx.set_deployment_update_attributes(update_id, state="successful")
        return
    if losses and not options.get("force"):
        advice = "Nothing was changed. To agree to that, repeat the update with --force."
        raise Refusal("\n".join(["[not-confirmed] This update cannot be undone:", *losses, advice]))

    # Cloudify reads these from the execution's parameters. Nodes of other plugins may rely on its reinstall.
    workflow_parameters["skip_heal"] = True
    if not _changes_other_nodes(ctx, planned):
        workflow_parameters["skip_reinstall"] = True
    # Cloudify's update makes the plan again. If it stored the steps, the manager would list each of them twice.
    with _not_storing(ctx, "steps"):
        stock.update(ctx, update_id=update_id, **options)
    _fail_if_unfinished(ctx)


@contextmanager
def _not_storing(ctx: Any, attribute: str) -> Iterator[None]:
    """Keeps Cloudify's update from storing one attribute of the deployment update."""
    store = ctx.set_deployment_update_attributes

    def store_others(update_id: str, **attributes: Any) -> None:
        attributes.pop(attribute, None)
        if attributes:
            store(update_id, **attributes)

    ctx.set_deployment_update_attributes = store_others
    try:
        yield
    finally:
        ctx.set_deployment_update_attributes = store


def _our_instances(ctx: Any) -> list[Any]:
    return [instance for instance in ctx.node_instances if is_ours(instance.node.type_hierarchy)]


def _refuse_reinstall(ctx: Any, options: Json) -> None:
    listed = options.get("reinstall_list") or []
    chosen = [each.id for each in _our_instances(ctx) if options.get("force_reinstall") or each.id in listed]
    if chosen:
        raise Refusal(
            f"[reinstall-refused] Refusing to reinstall {', '.join(sorted(chosen))}: that would destroy data.\n"
            "Nothing was changed. Update without a reinstall, or repair a node with the heal workflow."
        )


def _check(ctx: Any, planned: Json) -> list[str]:
    """Runs check_drift against the new plan, the Cluster's first. Returns what the update would destroy."""
    removed = [instance["id"] for instance in modified_instances(planned.get(CHANGES), "removed")]
    # A failed heal leaves an instance in `stopping`. Cloudify would skip it, but it can still refuse an input.
    running = [instance for instance in _our_instances(ctx) if instance.state in ("started", "stopping")]
    clusters = [instance for instance in running if CLUSTER in instance.node.type_hierarchy]
    losses: list[str] = []
    for group in (clusters, [instance for instance in running if instance not in clusters]):
        kept = [instance for instance in group if instance.id not in removed]
        losses += [
            loss
            for drift in _run_read_only(ctx, kept, CHECK_DRIFT, preview_update=True)
            for loss in drift.get("losses", [])
        ]
    leaving = sorted(each.id for each in _our_instances(ctx) if each.id in removed and each.state not in NOT_INSTALLED)
    if leaving:
        losses.append(f"It uninstalls {', '.join(leaving)}. Their machines are reset, and their objects are deleted.")
        losses += _run_read_only(ctx, clusters, LOSSES, workflow="scale", instances=removed)
    return losses


def _run_read_only(ctx: Any, chosen: list[Any], operation: str, **inputs: Any) -> list[Any]:
    """Runs an operation that changes nothing on each instance, and returns the items of all results."""
    graph = ctx.graph_mode()
    tasks = [
        instance.execute_operation(operation, kwargs=inputs, allow_kwargs_override=True)
        for instance in chosen
        if instance.node.has_operation(operation)
    ]
    for task in tasks:
        graph.add_task(task)
    try:
        graph.execute()
    except WorkflowFailed:
        causes = dict.fromkeys(str(task.async_result.result) for task in tasks if task.get_state() == TASK_FAILED)
        verdict = "The update is refused. No machine was changed, and no input was stored."
        raise Refusal("\n".join([*causes, verdict])) from None
    results = [task.async_result.result or [] for task in tasks]
    return [item for result in results for item in (result if isinstance(result, list) else [result])]


def _changes_other_nodes(ctx: Any, planned: Json) -> bool:
    changed = {step["entity_id"][1] for step in planned["steps"] if step["entity_type"] in ("property", "operation")}
    return any(node.id in changed and not is_ours(node.type_hierarchy) for node in ctx.nodes)


def _fail_if_unfinished(ctx: Any) -> None:
    ctx.refresh_node_instances()
    causes, unfinished = [], []
    for instance in _our_instances(ctx):
        state = (instance.runtime_properties or {}).get(KEY, {})
        causes += describe_failures(state, ctx.execution_id) + drift_errors(state, ctx.execution_id)
        # Cloudify clears an instance's drift once its update has succeeded, and skips an instance that is not started.
        drift = (instance.system_properties or {}).get("configuration_drift") or {"ok": True}
        if instance.state == "stopping":
            causes.append(f"{instance.id} was skipped, because a heal or an uninstall has failed on it. Run heal.")
        elif instance.state == "started" and (not drift.get("ok") or drift.get("result")):
            unfinished.append(instance.id)
    if unfinished:
        causes.append(f"These are not up to date: {', '.join(sorted(unfinished))}.")
    if causes:
        summary = "[update-unfinished] The new inputs are stored, but not everything has been updated."
        raise Refusal("\n".join([summary, *dict.fromkeys(causes), "Mend that, and update again."]))
