"""The state of a deployment, on a manager or in local mode.

The public ctx can neither list a deployment nor write to another instance, so this goes to what lies behind it.
"""

from typing import Any, Protocol

from cloudify import manager, utils
from cloudify.exceptions import HttpException
from cloudify.workflows.local import StorageConflictError
from cloudify_rest_client.exceptions import CloudifyClientError

Json = dict[str, Any]

CANCELLED = ("cancelling", "force_cancelling", "kill_cancelling", "cancelled")


class Engine(Protocol):
    def node(self, node_id: str) -> Json:
        """A node, with the functions in its properties evaluated."""

    def nodes(self) -> list[Json]: ...

    def instance(self, instance_id: str) -> Json:
        """An instance, with no function evaluated: writing it back must not store the value of a secret."""

    def instances(self) -> list[Json]: ...

    def swap(self, instance_id: str, version: int, runtime_properties: Json) -> bool:
        """Writes, unless somebody else has since `version` was read."""

    def parameters(self) -> Json: ...

    def resource(self, path: str) -> bytes | None:
        """A file of the blueprint's folder."""

    def cancelled(self) -> bool: ...

    def connection(self) -> Json | None:
        """How Node reaches the manager's secrets."""


class LocalEngine:
    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._storage = ctx._endpoint.storage

    def node(self, node_id: str) -> Json:
        return dict(self._storage.get_node(node_id, evaluate_functions=True))

    def nodes(self) -> list[Json]:
        return list(self._storage.get_nodes(evaluate_functions=True))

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

    def parameters(self) -> Json:
        execution = self._storage.get_execution(self._ctx.execution_id) or {}
        return execution.get("parameters") or {}

    def resource(self, path: str) -> bytes | None:
        try:
            return bytes(self._ctx.get_resource(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def cancelled(self) -> bool:
        # Local mode is cancelled by ending its process, which closes the channel to Node.
        return False

    def connection(self) -> Json | None:
        return None


class ManagerEngine:
    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._client = manager.get_rest_client()

    def node(self, node_id: str) -> Json:
        return dict(self._client.nodes.get(self._ctx.deployment.id, node_id, evaluate_functions=True))

    def nodes(self) -> list[Json]:
        deployment = self._ctx.deployment.id
        return list(self._client.nodes.list(deployment_id=deployment, evaluate_functions=True, _get_all_results=True))

    def instance(self, instance_id: str) -> Json:
        return dict(self._client.node_instances.get(instance_id))

    def instances(self) -> list[Json]:
        return list(self._client.node_instances.list(deployment_id=self._ctx.deployment.id, _get_all_results=True))

    def swap(self, instance_id: str, version: int, runtime_properties: Json) -> bool:
        try:
            self._client.node_instances.update(instance_id, runtime_properties=runtime_properties, version=version)
        except CloudifyClientError as error:
            if error.status_code != 409:
                raise
            return False
        return True

    def parameters(self) -> Json:
        return self._client.executions.get(self._ctx.execution_id).parameters or {}

    def resource(self, path: str) -> bytes | None:
        try:
            return bytes(self._ctx.get_resource(path))
        except HttpException as error:
            if error.code != 404:
                raise
            return None

    def cancelled(self) -> bool:
        try:
            return self._client.executions.get(self._ctx.execution_id).status in CANCELLED
        except (CloudifyClientError, OSError):
            # A manager that is briefly away is no reason to break off a step on a machine.
            return False

    def connection(self) -> Json | None:
        hosts = utils.get_manager_rest_service_host()
        protocol, port = utils.get_manager_rest_service_protocol(), utils.get_manager_rest_service_port()
        names = [hosts] if isinstance(hosts, str) else hosts
        return {
            "urls": [f"{protocol}://{utils.ipv6_url_compat(name)}:{port}" for name in names],
            "tenant": self._ctx.tenant_name,
            "executionToken": self._ctx.execution_token,
            "caFile": utils.get_local_rest_certificate(),
        }


def engine_of(ctx: Any) -> Engine:
    return LocalEngine(ctx) if ctx._local else ManagerEngine(ctx)
