"""The bridge's own state of a deployment. It is the Cluster's runtime property `bridge`, beside the record."""

import copy
from collections.abc import Callable

from .engines import Engine, Json

KEY = "bridge"


class BridgeState:
    """For an instance that has no Cluster, the state reads as empty and changes are dropped."""

    def __init__(self, engine: Engine, cluster_id: str | None) -> None:
        self._engine = engine
        self.cluster_id = cluster_id
        self.properties: Json = (cluster_id and engine.instance(cluster_id).get("runtime_properties")) or {}

    @property
    def latest(self) -> Json:
        """The state as this operation last read or wrote it."""
        return self.properties.get(KEY) or {}

    def change(self, edit: Callable[[Json], object]) -> None:
        def edit_state(properties: Json) -> None:
            state = properties.pop(KEY, {})
            edit(state)
            if state:
                properties[KEY] = state

        self.change_properties(edit_state)

    def change_properties(self, edit: Callable[[Json], object]) -> None:
        """Changes all of the Cluster's runtime properties. `edit` runs again if another operation wrote first."""
        while self.cluster_id is not None:
            instance = self._engine.instance(self.cluster_id)
            before, version = instance.get("runtime_properties") or {}, instance.get("version", 0)
            self.properties = copy.deepcopy(before)
            edit(self.properties)
            if self.properties == before or self._engine.swap(self.cluster_id, version, self.properties):
                return
