"""Stands in for a Manager's own update, which is in no package. It changes inputs, and uninstalls dropped nodes.

Like the real one, it stores the inputs first, goes on after a failed check or update, answers those with a reinstall
unless that is skipped, and reinstalls what `reinstall_list` names in any case.
"""

from typing import Any

from cloudify.plugins import lifecycle, workflows
from cloudify.state import workflow_parameters


def update_deployment(ctx: Any, update_id: str, preview: bool = False, **_: Any) -> None:
    if preview:
        return
    update = ctx.get_deployment_update(update_id)
    ctx.set_deployment_attributes(ctx.deployment.id, inputs=update["new_inputs"])
    dropped = update["deployment_update_node_instances"]["removed_and_related"]
    removed = {ctx.get_node_instance(each["id"]) for each in dropped}
    if removed:
        lifecycle.uninstall_node_instances(ctx.graph_mode(), removed, False, set(ctx.node_instances) - removed)
        ctx.refresh_node_instances()
    listed = workflow_parameters.get("reinstall_list", [])
    due = [each.id for each in ctx.node_instances if each.state == "started" and each.id not in listed]
    workflows._make_check_drift_graph(ctx, node_instance_ids=due, ignore_failure=True, name="check").execute()

    def drifted() -> set[Any]:
        ctx.refresh_node_instances()
        drifts = {each: each.system_properties.get("configuration_drift") for each in ctx.node_instances}
        return {each for each, drift in drifts.items() if each.id in due and drift and drift["result"]}

    checked = {each for each in drifted() if each.system_properties["configuration_drift"]["ok"]}
    lifecycle.update_node_instances(ctx.graph_mode(), checked, set(ctx.node_instances) - checked)
    failed = set() if workflow_parameters.get("skip_reinstall") else drifted()
    chosen = failed | {each for each in ctx.node_instances if each.id in listed}
    if chosen:
        lifecycle.reinstall_node_instances(ctx.graph_mode(), chosen, False, set(ctx.node_instances) - chosen)
