"""A deployment's nodes and instances, in the shapes of plugin/context.ts."""

from typing import Any

from .engines import Engine, Json

TYPE_PREFIX = "cloudify.nodes.kubeadm."
CLUSTER = TYPE_PREFIX + "Cluster"


def is_ours(type_hierarchy: list[str]) -> bool:
    return any(name.startswith(TYPE_PREFIX) for name in type_hierarchy)


class Deployment:
    """Describes one instance, the targets of its relationships, and on request the whole deployment."""

    def __init__(self, engine: Engine, instance_id: str) -> None:
        self._engine = engine
        self._nodes = {node["id"]: node for node in engine.nodes()}
        self._described: dict[str, Json] = {}
        self.instance = engine.instance(instance_id)
        self.node = self._nodes[self.instance["node_id"]]
        self._links: list[Json] = self.instance.get("relationships") or []

    def cluster_id(self) -> str | None:
        """The Cluster instance that this one is, or has a relationship to."""
        candidates = [(self.instance["id"], self.node["id"])]
        candidates += [(link["target_id"], link["target_name"]) for link in self._links]
        for instance_id, node_id in candidates:
            if node_id in self._nodes and CLUSTER in self._nodes[node_id]["type_hierarchy"]:
                return str(instance_id)
        return None

    def describe_own(self) -> Json:
        hierarchies = {link["type"]: link["type_hierarchy"] for link in self.node.get("relationships") or []}
        return {
            "node": self._describe(self.node),
            "instance": _describe_instance(self.instance),
            "targets": [
                {
                    "relationship": hierarchies[link["type"]],
                    "node": self._describe(self._nodes[link["target_name"]]),
                    "instanceId": link["target_id"],
                }
                for link in self._links
                # An update removes a relationship from the instance last.
                if link["target_name"] in self._nodes and link["type"] in hierarchies
            ],
        }

    def describe_all(self) -> Json:
        return {
            "nodes": [self._describe(node) for node in self._nodes.values()],
            "instances": [_describe_instance(instance) for instance in self._engine.instances()],
        }

    def _describe(self, node: Json) -> Json:
        if node["id"] not in self._described:
            self._described[node["id"]] = {
                "id": node["id"],
                "typeHierarchy": node["type_hierarchy"],
                "hostId": node.get("host_id"),
                "properties": self._properties(node),
            }
        return self._described[node["id"]]

    def _properties(self, node: Json) -> Json:
        """Evaluates one node at a time, because a manager refuses the whole list if one function of any node fails."""
        if not _has_function(node["properties"]):
            return dict(node["properties"])
        try:
            return self._engine.properties(node)
        except Exception:
            if node is self.node or is_ours(node["type_hierarchy"]):
                raise
            return dict(node["properties"])


def _has_function(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_has_function, value))
    if not isinstance(value, dict):
        return False
    # Cloudify has already evaluated concat, merge and the like, unless they contain a get_* function.
    return any(str(key).startswith("get_") or _has_function(item) for key, item in value.items())


def _describe_instance(instance: Json) -> Json:
    return {
        "id": instance["id"],
        "nodeId": instance["node_id"],
        "state": instance.get("state") or "uninitialized",
        "hostId": instance.get("host_id"),
    }
