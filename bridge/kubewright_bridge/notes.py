"""What the bridge remembers about a deployment. It is kept in the Cluster's runtime properties, beside the record."""

import copy
from collections.abc import Callable

from .engines import Engine, Json

KEY = "bridge"


class Notes:
    """An instance with no Cluster has no notes: they read as empty, and changes are dropped."""

    def __init__(self, engine: Engine, cluster_id: str | None) -> None:
        self._engine = engine
        self.cluster_id = cluster_id
        self.properties: Json = {}
        self.refresh()

    @property
    def latest(self) -> Json:
        """As last read or written."""
        return self.properties.get(KEY) or {}

    def refresh(self) -> None:
        self.change_properties(lambda _: None)

    def change(self, edit: Callable[[Json], object]) -> None:
        """`edit` runs again after a lost race."""

        def edit_notes(properties: Json) -> None:
            notes = properties.pop(KEY, {})
            edit(notes)
            if notes:
                properties[KEY] = notes

        self.change_properties(edit_notes)

    def change_properties(self, edit: Callable[[Json], object]) -> None:
        while self.cluster_id is not None:
            instance = self._engine.instance(self.cluster_id)
            before = instance.get("runtime_properties") or {}
            self.properties = copy.deepcopy(before)
            edit(self.properties)
            if self.properties == before or self._engine.swap(
                self.cluster_id, instance.get("version", 0), self.properties
            ):
                return
