"""Restores the Cluster's record after a failed scale.

A manager that rolls a scale back resets the runtime properties and states of all instances, whatever has happened on
the machines. It keeps what it discarded in the deployment modification, and that is where the record is taken from.
"""

import copy
from functools import partial
from typing import Any

from .engines import Json, ManagerEngine
from .state import KEY, BridgeState
from .updates import modified_instances

# A rollback resets these states to `started`, although the instance's machine has stopped or left.
LASTING_STATES = ("stopped", "deleting", "deleted")


def recover_record(engine: ManagerEngine, state: BridgeState) -> None:
    """Undoes what the latest rollback did to the record, unless an earlier operation has."""
    rolled_back = _modification_ids(engine, "rolledback")
    if state.cluster_id is None or not rolled_back or state.latest.get("rollback") == rolled_back[0]:
        return
    stale = state.properties
    found = _find_discarded(engine, state, rolled_back)
    properties = copy.deepcopy(stale)
    if found:
        before, after = found
        properties = after[state.cluster_id]["runtime_properties"]
        _abandon(properties.setdefault(KEY, {}), [name for name in after if name not in before])
        for instance in engine.instances():
            reached = after.get(instance["id"], {}).get("state")
            if instance["state"] == "started" and reached in LASTING_STATES:
                engine.set_state(instance["id"], reached)
    properties.setdefault(KEY, {})["rollback"] = rolled_back[0]

    def replace(latest: Json) -> None:
        if latest == stale:
            latest.clear()
            latest.update(properties)

    state.change_properties(replace)


def abandon_added_instances(engine: ManagerEngine, state: BridgeState) -> None:
    """Lists the instances of a failed scale-out for removal. Cloudify runs nothing for those that had started."""
    for modification_id in _modification_ids(engine, "started"):
        added = modified_instances(_instances_of(engine, modification_id), "added")
        state.change(partial(_abandon, instance_ids=[instance["id"] for instance in added]))


def _abandon(state: Json, instance_ids: list[str]) -> None:
    """plugin/lifecycle/abandoned.ts takes their machines out of the cluster."""
    state["abandoned"] = sorted({*state.get("abandoned", []), *instance_ids})


def _find_discarded(engine: ManagerEngine, state: BridgeState, modification_ids: list[str]) -> tuple[Json, Json] | None:
    """The instances, by id, before and at the end of the last scale whose changes to the record were discarded."""
    for modification_id in modification_ids:
        instances = _instances_of(engine, modification_id)
        before, after = (
            {each["id"]: each for each in instances[key]} for key in ("before_modification", "before_rollback")
        )
        if before.get(state.cluster_id, {}).get("runtime_properties") != state.properties:
            # The record has changed since that scale, so it is the newer one.
            return None
        if after[state.cluster_id]["runtime_properties"] != state.properties:
            return before, after
    return None


def _modification_ids(engine: ManagerEngine, status: str) -> list[str]:
    """The latest comes first."""
    found = engine.client.deployment_modifications.list(
        deployment_id=engine.deployment_id, status=status, _include=["id"], _sort="-created_at"
    )
    return [modification.id for modification in found]


def _instances_of(engine: ManagerEngine, modification_id: str) -> Any:
    return engine.client.deployment_modifications.get(modification_id)["node_instances"]
