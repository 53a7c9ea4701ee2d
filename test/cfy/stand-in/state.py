"""What the stand-in for a Cloudify Manager stores, and the rules that a real Manager 7.0.5 was seen to follow."""

import copy
import re
import uuid
from typing import Any

from dsl_parser import parser, tasks

Json = dict[str, Any]
ADMIN = "admin"


class Refused(Exception):
    def __init__(self, status: int, code: str, message: str = "") -> None:
        self.status = status
        self.body = {"error_code": code, "message": message or code, "server_traceback": None}


class Deployment:
    def __init__(self, blueprint: str, inputs: Json) -> None:
        self.blueprint = parser.parse_from_path(blueprint)
        self.plan = self.prepare(inputs)
        self.groups = self.plan["scaling_groups"]
        self.instances: dict[str, Json] = {}
        self.modifications: dict[str, Json] = {}
        self._add(self.plan["node_instances"])

    def prepare(self, inputs: Json) -> Json:
        plan: Json = tasks.prepare_deployment_plan(copy.deepcopy(self.blueprint), inputs=copy.deepcopy(inputs))
        return plan

    def plan_update(self, inputs: Json, dropped_nodes: list[str]) -> Json:
        plan = self.prepare(inputs)
        plan["nodes"] = [node for node in plan["nodes"] if node["id"] not in dropped_nodes]
        removed = [
            {"id": instance["id"], "modification": "removed"}
            for instance in self.instances.values()
            if instance["node_id"] in dropped_nodes
        ]
        changes = {"deployment_update_node_instances": {"removed_and_related": removed}, "steps": []}
        return {"new_inputs": inputs, "deployment_plan": plan, **changes}

    def _add(self, instances: list[Json]) -> None:
        for instance in instances:
            blank = {"state": "uninitialized", "version": 1, "runtime_properties": {}, "system_properties": {}}
            self.instances[instance["id"]] = {"host_id": None, **instance, **blank}

    def nodes(self, query: Json) -> list[Json]:
        """One function that cannot be evaluated fails the whole list."""
        nodes = [node for node in self.plan["nodes"] if query.get("id", node["id"]) == node["id"]]
        if query.get("_evaluate_functions") == "True":
            return [{**node, "properties": self.evaluate(node["properties"])} for node in nodes]
        return nodes

    def evaluate(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "get_attribute" not in value:
            return {key: self.evaluate(item) for key, item in value.items()}
        node_id, name = value["get_attribute"]
        found = [instance for instance in self.instances.values() if instance["node_id"] == node_id]
        if len(found) != 1:
            raise Refused(400, "functions_evaluation_error", f"More than one node instance found for {node_id}")
        return found[0]["runtime_properties"].get(name)

    def is_available(self, workflow: str) -> bool:
        """The rules are those of the Manager's own types.yaml."""
        states = {instance["state"] for instance in self.instances.values()}
        return states != {"started"} if workflow in ("install", "start") else True

    def start_modification(self, modified: Json) -> Json:
        before = copy.deepcopy(list(self.instances.values()))
        nodes = copy.deepcopy(self.plan["nodes"])
        for node in nodes:
            node["number_of_instances"] = node["capabilities"]["scalable"]["properties"]["current_instances"]
        changes = tasks.modify_deployment(nodes, nodes, copy.deepcopy(before), modified, copy.deepcopy(self.groups))
        self._add([each for each in changes["added_and_related"] if each.get("modification") == "added"])
        modification = {"id": str(uuid.uuid4()), "status": "started", "modified_nodes": modified}
        self.modifications[modification["id"]] = modification
        modification["node_instances"] = {**changes, "before_modification": before}
        return modification

    def finish_modification(self, modification: Json) -> None:
        modification["status"] = "finished"
        for group, change in modification["modified_nodes"].items():
            self.groups[group]["properties"]["current_instances"] = change["instances"]
        for instance in modification["node_instances"]["removed_and_related"]:
            if instance.get("modification") == "removed":
                del self.instances[instance["id"]]

    def roll_back(self, modification: Json) -> None:
        """All instances go back to what they were, runtime properties included."""
        modification["status"] = "rolledback"
        instances = modification["node_instances"]
        instances["before_rollback"] = list(self.instances.values())
        self.instances = {each["id"]: each for each in copy.deepcopy(instances["before_modification"])}


class Secrets:
    """A secret is hidden only on request, and then is for its creator and the admin."""

    def __init__(self) -> None:
        self.stored: dict[str, Json] = {}

    def request(self, method: str, key: str, user: str, body: Json) -> Json:
        if not re.match("[A-Za-z]", key):
            raise Refused(400, "bad_parameters_error")
        secret = self.stored.get(key)
        if method == "PUT":
            if secret and not body.get("update_if_exists"):
                raise Refused(409, "conflict_error")
            fresh = {"is_hidden_value": bool(body.get("is_hidden_value")), "created_by": user}
            self.stored[key] = {**(secret or fresh), "value": body["value"]}
            return {}
        if secret is None:
            raise Refused(404, "not_found_error")
        is_permitted = user in (ADMIN, secret["created_by"])
        if method == "GET":
            return secret if is_permitted or not secret["is_hidden_value"] else {**secret, "value": ""}
        if not is_permitted and (secret["is_hidden_value"] or body.get("is_hidden_value") is not None):
            raise Refused(403, "forbidden_error")
        if method == "DELETE":
            del self.stored[key]
        secret.update({name: body[name] for name in ("value", "is_hidden_value") if body.get(name) is not None})
        return {}
