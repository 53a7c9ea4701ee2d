"""Keeps the Cluster's record true through a failed scale.

A manager that rolls a scale back resets the runtime properties and states of all instances, whatever has happened on
the machines. It keeps what it discarded in the deployment modification, and that is where the record is taken from.
"""

import copy
from typing import Any

from .engines import Json, ManagerEngine
from .notes import KEY, Notes

# An instance that reached one of these has lost something that the rollback does not bring back.
LASTING_STATES = ("stopped", "deleting", "deleted")


def recover_record(engine: ManagerEngine, notes: Notes) -> None:
    """Undoes what the latest rollback did to the record, unless an earlier operation has."""
    rolled_back = _modification_ids(engine, "rolledback")
    if notes.cluster_id is None or not rolled_back or notes.latest.get("rollback") == rolled_back[0]:
        return
    stale = notes.properties
    found = _find_discarded(engine, notes, rolled_back)
    properties = copy.deepcopy(stale)
    if found:
        before, after = found
        properties = after[notes.cluster_id]["runtime_properties"]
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

    notes.change_properties(replace)


def abandon_added_instances(engine: ManagerEngine, notes: Notes) -> None:
    """For a scale-out that is being rolled back. Cloudify runs nothing for the new instances that had started."""
    for modification_id in _modification_ids(engine, "started"):
        instances = _instances_of(engine, modification_id)["added_and_related"]
        added = [instance["id"] for instance in instances if instance.get("modification") == "added"]
        notes.change(lambda latest, added=added: _abandon(latest, added))  # type: ignore[misc]


def _abandon(notes: Json, instance_ids: list[str]) -> None:
    """plugin/lifecycle/abandoned.ts takes their machines out of the cluster."""
    notes["abandoned"] = sorted({*notes.get("abandoned", []), *instance_ids})


def _find_discarded(engine: ManagerEngine, notes: Notes, modification_ids: list[str]) -> tuple[Json, Json] | None:
    """The instances, by id, before and at the end of the last scale whose changes to the record were discarded."""
    for modification_id in modification_ids:
        instances = _instances_of(engine, modification_id)
        before, after = (
            {each["id"]: each for each in instances[key]} for key in ("before_modification", "before_rollback")
        )
        if before.get(notes.cluster_id, {}).get("runtime_properties") != notes.properties:
            # The record has changed since that scale, so it is the newer one.
            return None
        if after[notes.cluster_id]["runtime_properties"] != notes.properties:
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
