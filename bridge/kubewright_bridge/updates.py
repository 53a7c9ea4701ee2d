"""A deployment as operations see it during a manager's update."""

import copy
from typing import Any

from .engines import Json, ManagerEngine

# The operation that says what a removal would destroy. It must see the deployment as it was before the update.
LOSSES = "kubewright.workflow.losses"
CHANGES = "deployment_update_node_instances"


def modified_instances(changes: Json | None, kind: str) -> list[Json]:
    """The instances that an update or a scale has `added` or `removed`."""
    return [each for each in (changes or {}).get(f"{kind}_and_related") or [] if each.get("modification") == kind]


def drift_errors(state: Json, execution_id: str) -> list[str]:
    """The errors that check_drift logged about what it could not compare. The update does the rest, and then fails."""
    return list(state.get("uncompared", {}).get(execution_id, []))


def add_drift_error(execution_id: str, message: str, state: Json) -> None:
    state["uncompared"] = {execution_id: [*drift_errors(state, execution_id), message]}


class UpdateEngine(ManagerEngine):
    """The manager lists removed instances until the update ends. This hides them from the instances that stay."""

    def __init__(self, ctx: Any, instance_id: str) -> None:
        super().__init__(ctx)
        self._parameters = super().parameters()
        self._update: Json = self.client.deployment_updates.get(self._parameters["update_id"])
        removed = modified_instances(self._update.get(CHANGES), "removed")
        self._added = modified_instances(self._update.get(CHANGES), "added")
        self.is_added_or_removed = any(instance["id"] == instance_id for instance in removed + self._added)
        self._hidden = set() if self.is_added_or_removed else {instance["id"] for instance in removed}

    def nodes(self) -> list[Json]:
        planned = {node["id"] for node in self._update["deployment_plan"]["nodes"]}
        return [node for node in super().nodes() if self.is_added_or_removed or node["id"] in planned]

    def instances(self) -> list[Json]:
        return [instance for instance in super().instances() if instance["id"] not in self._hidden]

    def parameters(self) -> Json:
        # The manager's `force` has nothing to do with the `force` of a drain.
        return {name: value for name, value in self._parameters.items() if name != "force"}


class PreviewEngine(UpdateEngine):
    """The deployment as the update would leave it, before anything is stored. Writes stay in memory."""

    def __init__(self, ctx: Any, instance_id: str) -> None:
        super().__init__(ctx, instance_id)
        self._written: dict[str, Json] = {instance["id"]: instance for instance in self._added}

    def nodes(self) -> list[Json]:
        return list(self._update["deployment_plan"]["nodes"])

    def properties(self, node: Json) -> Json:
        # With runtime-only evaluation, the manager would answer get_input with the old inputs.
        properties = _with_inputs(node["properties"], self._update["deployment_plan"]["inputs"])
        return dict(self.client.evaluate.functions(self.deployment_id, {}, properties).payload)

    def instance(self, instance_id: str) -> Json:
        if instance_id in self._written:
            return copy.deepcopy(self._written[instance_id])
        return super().instance(instance_id)

    def instances(self) -> list[Json]:
        return super().instances() + self._added

    def swap(self, instance_id: str, version: int, runtime_properties: Json) -> bool:
        instance = self.instance(instance_id)
        if instance.get("version", 0) != version:
            return False
        self._written[instance_id] = {**instance, "version": version + 1, "runtime_properties": runtime_properties}
        return True


def _with_inputs(value: Any, inputs: Json) -> Any:
    if isinstance(value, list):
        return [_with_inputs(item, inputs) for item in value]
    if not isinstance(value, dict):
        return value
    if list(value) != ["get_input"]:
        return {key: _with_inputs(item, inputs) for key, item in value.items()}
    path = _with_inputs(value["get_input"], inputs)
    found: Any = inputs
    for step in path if isinstance(path, list) else [path]:
        found = found[step]
    return found
