"""The entry point of every operation in plugin.yaml."""

import logging
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from cloudify.decorators import operation
from cloudify.exceptions import NonRecoverableError, RecoverableError
from cloudify_rest_client.exceptions import CloudifyClientError

from .deployment import Deployment
from .engines import Engine, Json, LocalEngine, ManagerEngine
from .host_keys import deployment_known_hosts
from .migration import migrate
from .node import IDLE_SECONDS, NodeProcess
from .rollback import abandon_added_instances, recover_record
from .state import BridgeState
from .updates import LOSSES, PreviewEngine, UpdateEngine, add_drift_error
from .waiting import add_failure, describe_failures, failures_in, pause_before_retry

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
# plugin.yaml allows unlimited retries, so that operations can wait for each other. Errors get only this many.
MAX_ERROR_RETRIES = 5
CHECK_DRIFT = "lifecycle.check_drift"
# This workflow asks first: it lists what would be destroyed, and goes on only with --force.
CHECKED_UPDATE = "kubewright_bridge.workflows.update"

# The state of an instance after a successful operation, by operation and earlier state. Cloudify's stop and start
# workflows change no state, but a manager offers start only while some instance is not started. A refused reinstall
# leaves a healthy instance in `stopping`.
STATE_AFTER = {
    ("lifecycle.stop", "started"): "stopped",
    ("lifecycle.start", "stopped"): "started",
    ("lifecycle.heal", "stopping"): "started",
    ("validation.check_status", "stopping"): "started",
}
# A failure in these workflows or operations does not halt other instances.
INDEPENDENT_WORKFLOWS = ("heal", "uninstall", "check_drift")
INDEPENDENT_OPERATIONS = ("validation.check_status", "validation.delete", "lifecycle.stop", "lifecycle.delete")


class Cancelled(Exception):
    pass


@operation(resumable=True)  # type: ignore[untyped-decorator]
def run(ctx: Any, script: str, preview_update: bool = False, **inputs: Any) -> Any:
    """Runs `script` in Node.js, and ends as it does."""
    # In an operation of a relationship, this is the end that the operation runs on.
    instance_id = ctx._context["node_id"]
    engine: Engine
    if ctx._local:
        engine = LocalEngine(ctx)
    elif ctx.workflow_id == "update" and ctx.operation.name != LOSSES:
        engine = (PreviewEngine if preview_update else UpdateEngine)(ctx, instance_id)
    else:
        engine = ManagerEngine(ctx)
    try:
        return Attempt(ctx, engine, instance_id, script).run(inputs)
    except Exception as error:
        if isinstance(error, Cancelled) or engine.cancelled():
            # An operation that ends in an error would fail the first resume.
            return ctx.operation.retry("The execution was cancelled.", retry_after=0)
        if isinstance(error, RecoverableError | NonRecoverableError) or _is_transient(error, ctx):
            raise
        raise NonRecoverableError(f"{type(error).__name__}: {error}") from error


def _is_transient(error: Exception, ctx: Any) -> bool:
    """An error in the bridge itself is retried only if the manager was busy or unreachable."""
    is_unavailable = isinstance(error, OSError) or (isinstance(error, CloudifyClientError) and error.status_code >= 500)
    return is_unavailable and (ctx.operation.retry_number or 0) < MAX_ERROR_RETRIES


class Attempt:
    def __init__(self, ctx: Any, engine: Engine, instance_id: str, script: str) -> None:
        self._ctx = ctx
        self._engine = engine
        self._script = script
        self._name = ctx.operation.name.removeprefix("cloudify.interfaces.")
        self._deployment = Deployment(engine, instance_id)
        self._state = BridgeState(engine, self._deployment.cluster_id())
        self._label = f"{self._name} of {instance_id}"
        self._parameters = engine.parameters()
        self._retry_number = engine.retry_number()
        self._user_script = engine.blueprint_file(script)
        self._is_dependent = ctx.workflow_id not in INDEPENDENT_WORKFLOWS and self._name not in INDEPENDENT_OPERATIONS

    def run(self, inputs: Json) -> Any:
        if isinstance(self._engine, ManagerEngine):
            recover_record(self._engine, self._state)
            migrate(self._engine, self._state, self._ctx.logger)
            if self._is_rolling_back_a_scale_out():
                abandon_added_instances(self._engine, self._state)
        execution_id = self._ctx.execution_id
        if self._label in failures_in(self._state.latest, execution_id):
            # The execution has been resumed, so this operation's earlier failure no longer counts.
            self._state.change(lambda state: failures_in(state, execution_id).pop(self._label, None))
        # A first attempt does not halt, because after a resume the failed operation may not have begun again yet.
        # An update halts at once, because Cloudify goes on to it after a failed check.
        failures = describe_failures(self._state.latest, execution_id)
        instance = self._deployment.instance
        if failures and self._is_dependent and (self._name == "lifecycle.update" or self._retry_number > 0):
            raise NonRecoverableError(f"[halted] {instance['id']} was left as it is, because {failures[0]}")

        outcome = self._run_script(inputs)
        if outcome["type"] == "retry":
            return self._ctx.operation.retry(outcome["message"], retry_after=self._pause(outcome["afterSeconds"]))
        if outcome["type"] == "error":
            raise self._failure(outcome)
        state = STATE_AFTER.get((self._name, instance.get("state", "")))
        if state and self._user_script is None:
            self._engine.set_state(instance["id"], state)
        return outcome.get("value")

    def _is_rolling_back_a_scale_out(self) -> bool:
        is_leaving = self._deployment.instance["state"] in ("stopping", "deleting")
        return self._ctx.workflow_id == "scale" and int(self._parameters["delta"]) > 0 and is_leaving

    def _pause(self, asked: float) -> float:
        if not isinstance(self._engine, ManagerEngine) or self._user_script is not None:
            return asked
        instances = sum(each["node_id"] == self._deployment.node["id"] for each in self._engine.instances())
        return pause_before_retry(asked, self._retry_number, instances)

    def _failure(self, outcome: Json) -> Exception:
        message = outcome["message"]
        may_retry = self._user_script is not None or self._retry_number < MAX_ERROR_RETRIES
        recoverable = outcome["recoverable"] and may_retry
        is_final = not recoverable or self._ctx.operation.max_retries == 0
        if is_final and self._is_dependent and not message.startswith("[halted]"):
            self._state.change(lambda state: add_failure(state, self._ctx.execution_id, self._label, message))
        error: Exception = (RecoverableError if recoverable else NonRecoverableError)(message)
        return error

    def _run_script(self, inputs: Json) -> Json:
        connection = self._engine.rest_connection()
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubewright-")))
            start = {**self._describe(inputs), "ownScript": self._copy_user_script(folder), "manager": connection}
            if connection:
                stack.enter_context(deployment_known_hosts(self._state, folder))
            node = stack.enter_context(closing(NodeProcess(self._ctx.logger.info, folder if connection else None)))
            node.send(start)
            outcome = self._handle_messages(node)
        return outcome or {"type": "error", "message": node.describe_exit(), "recoverable": True}

    def _describe(self, inputs: Json) -> Json:
        ctx, engine = self._ctx, self._engine
        machines = self._state.properties.get("record", {}).get("machines", {})
        # Only execute_operation, which has this parameter, passes parameters on to an operation.
        operations = engine.operations(self._deployment.node["id"]) if "operation" in self._parameters else {}
        declared = operations.get(ctx.operation.name, {})
        workflow = engine.workflow()
        # Scripts treat an instance that an update adds or removes as they do in a scale.
        is_scale = isinstance(engine, UpdateEngine) and engine.is_added_or_removed
        return {
            "script": self._script,
            "operation": {"name": ctx.operation.name, "inputs": list(declared.get("inputs") or {})},
            "workflow": workflow,
            "hosts": {member["address"]: host_id for host_id, member in machines.items()},
            "context": {
                "deploymentId": ctx.deployment.id,
                "executionId": ctx.execution_id,
                "workflow": "scale" if is_scale else ctx.workflow_id,
                "parameters": self._parameters,
                "asksFirst": True if workflow.get("operation") == CHECKED_UPDATE else None,
                "retryNumber": self._retry_number,
                "inputs": {"script": self._script, **inputs},
                **self._deployment.describe_own(),
            },
        }

    def _copy_user_script(self, folder: Path) -> str | None:
        if self._user_script is None:
            return None
        # Keeps Node from obeying a package.json further up, in a folder that others can write to.
        (folder / "package.json").write_text("{}")
        copy = folder / Path(self._script).name
        copy.write_bytes(self._user_script)
        return str(copy)

    def _handle_messages(self, node: NodeProcess) -> Json | None:
        outcome = None
        checked = time.monotonic()
        for message in node.messages():
            if message is None:
                if outcome is None and time.monotonic() - checked >= IDLE_SECONDS:
                    checked = time.monotonic()
                    if self._engine.cancelled():
                        raise Cancelled
            elif message["type"] == "log":
                self._ctx.logger.log(LEVELS[message["level"]], "%s", message["message"])
                if message["level"] == "error" and (self._ctx.workflow_id, self._name) == ("update", CHECK_DRIFT):
                    self._state.change(partial(add_drift_error, self._ctx.execution_id, message["message"]))
            elif message["type"] == "call":
                try:
                    node.send({"id": message["id"], "value": self._answer(message)})
                except Exception as error:  # The script decides what a failed call means.
                    node.send({"id": message["id"], "error": f"{type(error).__name__}: {error}"})
            else:
                outcome = message
        return outcome

    def _answer(self, call: Json) -> Any:
        if call["method"] == "read":
            instance = self._engine.instance(call["instanceId"])
            return {"version": instance.get("version", 0), "properties": instance.get("runtime_properties") or {}}
        if call["method"] == "swap":
            return self._engine.swap(call["instanceId"], call["version"], call["properties"])
        return self._deployment.describe_all()
