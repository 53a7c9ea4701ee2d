"""Reads and writes a deployment, in local mode and on a manager. Both classes have the same methods.

Cloudify's public ctx can neither list a deployment nor write to another instance, so these use its storage or its REST
client. Only `properties` evaluates functions: an instance that is written back must not hold the value of a secret.
"""

from typing import Any

from cloudify import manager, utils
from cloudify.exceptions import HttpException
from cloudify.workflows.local import StorageConflictError
from cloudify_rest_client.exceptions import CloudifyClientError

Json = dict[str, Any]

CANCELLED = ("cancelling", "force_cancelling", "kill_cancelling", "cancelled")


class LocalEngine:
    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._storage = ctx._endpoint.storage

    def nodes(self) -> list[Json]:
        return list(self._storage.get_nodes())

    def operations(self, node_id: str) -> Json:
        return dict(self._storage.get_node(node_id)["operations"])

    def properties(self, node: Json) -> Json:
        return dict(self._storage.get_node(node["id"], evaluate_functions=True)["properties"])

    def instance(self, instance_id: str) -> Json:
        return dict(self._storage.get_node_instance(instance_id))

    def instances(self) -> list[Json]:
        # Read one by one, under their locks: another thread may be half way through writing a file.
        nodes = self._storage.plan["node_instances"]
        return [self.instance(instance["id"]) for instance in nodes]

    def swap(self, instance_id: str, version: int, runtime_properties: Json) -> bool:
        try:
            self._storage.update_node_instance(instance_id, version=version, runtime_properties=runtime_properties)
        except StorageConflictError:
            return False
        return True

    def set_state(self, instance_id: str, state: str) -> None:
        self._storage.update_node_instance(instance_id, version=0, state=state, force=True)

    def workflow(self) -> Json:
        return dict(self._storage.plan["workflows"][self._ctx.workflow_id])

    def parameters(self) -> Json:
        execution = self._storage.get_execution(self._ctx.execution_id) or {}
        return execution.get("parameters") or {}

    def retry_number(self) -> int:
        return self._ctx.operation.retry_number or 0

    def blueprint_file(self, path: str) -> bytes | None:
        try:
            return bytes(self._ctx.get_resource(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def cancelled(self) -> bool:
        # Local mode is cancelled by ending its process, which closes the channel to Node.
        return False

    def rest_connection(self) -> Json | None:
        return None


class ManagerEngine:
    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self.client = manager.get_rest_client()
        self.deployment_id: str = ctx.deployment.id

    def nodes(self) -> list[Json]:
        fields = ["id", "host_id", "type_hierarchy", "properties", "relationships"]
        return list(self.client.nodes.list(deployment_id=self.deployment_id, _include=fields, _get_all_results=True))

    def operations(self, node_id: str) -> Json:
        return dict(self.client.nodes.get(self.deployment_id, node_id, _include=["id", "operations"]).operations)

    def properties(self, node: Json) -> Json:
        return dict(self.client.nodes.get(self.deployment_id, node["id"], evaluate_functions=True).properties)

    def instance(self, instance_id: str) -> Json:
        return dict(self.client.node_instances.get(instance_id))

    def instances(self) -> list[Json]:
        fields = ["id", "node_id", "state", "host_id"]
        return list(
            self.client.node_instances.list(deployment_id=self.deployment_id, _include=fields, _get_all_results=True)
        )

    def swap(self, instance_id: str, version: int, runtime_properties: Json) -> bool:
        """Returns False, and writes nothing, if the instance has changed since `version` was read."""
        try:
            self.client.node_instances.update(instance_id, runtime_properties=runtime_properties, version=version)
        except CloudifyClientError as error:
            if error.status_code != 409:
                raise
            return False
        return True

    def set_state(self, instance_id: str, state: str) -> None:
        self.client.node_instances.update(instance_id, state=state, force=True)

    def workflow(self) -> Json:
        """The definition of the running workflow. It is empty for one that the manager itself provides."""
        workflows = self.client.deployments.get(self.deployment_id, _include=["id", "workflows"]).workflows
        return next((dict(workflow) for workflow in workflows if workflow.name == self._ctx.workflow_id), {})

    def parameters(self) -> Json:
        return self.client.executions.get(self._ctx.execution_id, _include=["id", "parameters"]).parameters or {}

    def retry_number(self) -> int:
        """Counts from the start or the last resume. A resume resets the stored count, but not the one in ctx."""
        if not self._ctx.operation.retry_number:
            return 0
        return int(self._ctx.get_operation().parameters["current_retries"])

    def blueprint_file(self, path: str) -> bytes | None:
        try:
            return bytes(self._ctx.get_resource(path))
        except HttpException as error:
            if error.code != 404:
                raise
            return None

    def cancelled(self) -> bool:
        try:
            return self.client.executions.get(self._ctx.execution_id, _include=["id", "status"]).status in CANCELLED
        except CloudifyClientError as error:
            # The execution's token is void once it has ended, and a resume issues a new one.
            return bool(error.status_code == 401)
        except OSError:
            # A step on a machine should go on while the manager is briefly unreachable.
            return False

    def rest_connection(self) -> Json | None:
        hosts = utils.get_manager_rest_service_host()
        protocol, port = utils.get_manager_rest_service_protocol(), utils.get_manager_rest_service_port()
        names = [hosts] if isinstance(hosts, str) else hosts
        return {
            "urls": [f"{protocol}://{utils.ipv6_url_compat(name)}:{port}" for name in names],
            "tenant": self._ctx.tenant_name,
            "executionToken": self._ctx.execution_token,
            "caFile": utils.get_local_rest_certificate(),
        }


Engine = LocalEngine | ManagerEngine
