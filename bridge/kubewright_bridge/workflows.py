"""The workflow that `cfy deployments update` runs on a manager.

Cloudify's own stores the new inputs before it checks them, answers a failure with a reinstall, and ends well if that
is skipped. This one checks first, then runs Cloudify's without reinstalls, and fails if that has left work undone.
"""

from typing import Any

from cloudify.decorators import workflow
from cloudify.exceptions import NonRecoverableError, WorkflowFailed
from cloudify.plugins import workflows as stock
from cloudify.state import workflow_parameters
from cloudify.workflows.tasks import TASK_FAILED

from .deployment import TYPE_PREFIX, is_ours
from .engines import Json
from .notes import KEY
from .updates import modified_instances, uncompared_in
from .waiting import failures_in

CHECK_DRIFT = "cloudify.interfaces.lifecycle.check_drift"


class Refusal(NonRecoverableError):  # type: ignore[misc]
    # Makes the message the execution's error, in place of a traceback.
    hide_traceback = True


@workflow  # type: ignore[untyped-decorator]
def update(ctx: Any, update_id: str | None = None, preview: bool = False, **options: Any) -> None:
    if update_id is None:
        raise Refusal("[bad-parameters] Start this workflow with `cfy deployments update`, on a manager.")
    _refuse_reinstall(ctx, options)
    stock.update(ctx, update_id=update_id, preview=True)
    ctx.set_deployment_update_attributes(update_id, state="updating")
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
    stock.update(ctx, update_id=update_id, **options)
    _fail_if_unfinished(ctx)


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
    removed = {instance["id"] for instance in modified_instances(planned, "removed")}
    ours = _our_instances(ctx)
    losses = [
        f"{instance.id} is removed, and its machine is reset."
        for instance in ours
        if instance.id in removed and TYPE_PREFIX + "Host" in instance.node.type_hierarchy
    ]
    kept = [instance for instance in ours if instance.id not in removed]
    due = [instance for instance in kept if instance.state == "started" and instance.node.has_operation(CHECK_DRIFT)]
    clusters = [instance for instance in due if TYPE_PREFIX + "Cluster" in instance.node.type_hierarchy]
    for group in (clusters, [instance for instance in due if instance not in clusters]):
        for drift in _drift_of(ctx, group):
            losses += drift.get("losses", [])
    return losses


def _drift_of(ctx: Any, instances: list[Any]) -> list[Json]:
    graph = ctx.graph_mode()
    tasks = [instance.execute_operation(CHECK_DRIFT, kwargs={"preview_update": True}) for instance in instances]
    for task in tasks:
        graph.add_task(task)
    try:
        graph.execute()
    except WorkflowFailed:
        errors = (task.async_result.result for task in tasks if task.get_state() == TASK_FAILED)
        causes = dict.fromkeys(str(error) for error in errors)
        raise Refusal(
            "\n".join([*causes, "The update is refused. No machine was changed, and no input was stored."])
        ) from None
    results = [task.async_result.result or [] for task in tasks]
    return [drift for result in results for drift in (result if isinstance(result, list) else [result])]


def _changes_other_nodes(ctx: Any, planned: Json) -> bool:
    changed = {step["entity_id"][1] for step in planned["steps"] if step["entity_type"] in ("property", "operation")}
    return any(node.id in changed and not is_ours(node.type_hierarchy) for node in ctx.nodes)


def _fail_if_unfinished(ctx: Any) -> None:
    ctx.refresh_node_instances()
    causes, unfinished = [], []
    for instance in _our_instances(ctx):
        notes = (instance.runtime_properties or {}).get(KEY, {})
        causes += [f"{name} failed: {message}" for name, message in failures_in(notes, ctx.execution_id).items()]
        causes += uncompared_in(notes, ctx.execution_id)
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
