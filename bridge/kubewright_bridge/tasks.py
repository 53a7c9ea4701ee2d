"""The entry point of every operation in plugin.yaml."""

import logging
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from cloudify.decorators import operation
from cloudify.exceptions import NonRecoverableError, RecoverableError
from cloudify_rest_client.exceptions import CloudifyClientError

from .deployment import Deployment
from .engines import Engine, Json, LocalEngine, ManagerEngine
from .host_keys import lend_host_keys
from .migration import migrate
from .node import IDLE_SECONDS, NodeProcess
from .notes import Notes
from .rollback import abandon_added_instances, recover_record
from .updates import LOSSES, PreviewEngine, UpdateEngine, note_uncompared
from .waiting import Failures, pause_before_retry

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
# Our own operations have no limit, so that they can wait for each other. That is not meant for their faults.
RETRIES_OF_A_SHIPPED_FAULT = 5
CHECK_DRIFT = "lifecycle.check_drift"
# It lists what would be destroyed, and goes on only with --force.
CHECKED_UPDATE = "kubewright_bridge.workflows.update"

# By operation and the instance's state, the state that a success leaves it in. Cloudify's stop and start workflows
# change no state, but a manager offers start only while some instance is not started. A refused reinstall leaves a
# healthy instance in `stopping`.
STATE_AFTER = {
    ("lifecycle.stop", "started"): "stopped",
    ("lifecycle.start", "stopped"): "started",
    ("lifecycle.heal", "stopping"): "started",
    ("validation.check_status", "stopping"): "started",
}
# A failure in these workflows or operations is no reason for other instances to give up.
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
        if isinstance(error, RecoverableError | NonRecoverableError) or _can_pass(error, ctx):
            raise
        raise NonRecoverableError(f"{type(error).__name__}: {error}") from error


def _can_pass(error: Exception, ctx: Any) -> bool:
    """Whether a fault of the bridge itself is worth a retry: only a manager's that is busy or away."""
    is_away = isinstance(error, OSError) or (isinstance(error, CloudifyClientError) and error.status_code >= 500)
    return is_away and (ctx.operation.retry_number or 0) < RETRIES_OF_A_SHIPPED_FAULT


class Attempt:
    def __init__(self, ctx: Any, engine: Engine, instance_id: str, script: str) -> None:
        self._ctx = ctx
        self._engine = engine
        self._script = script
        self._name = ctx.operation.name.removeprefix("cloudify.interfaces.")
        self._deployment = Deployment(engine, instance_id)
        self._notes = Notes(engine, self._deployment.cluster_id())
        self._failures = Failures(self._notes, ctx.execution_id, f"{self._name} of {instance_id}")
        self._parameters = engine.parameters()
        self._retry_number = engine.retry_number()
        self._own_source = engine.resource(script)
        self._is_dependent = ctx.workflow_id not in INDEPENDENT_WORKFLOWS and self._name not in INDEPENDENT_OPERATIONS

    def run(self, inputs: Json) -> Any:
        if isinstance(self._engine, ManagerEngine):
            recover_record(self._engine, self._notes)
            migrate(self._engine, self._notes, self._ctx.logger)
            if self._is_rolling_back_a_scale_out():
                abandon_added_instances(self._engine, self._notes)
        self._failures.remove_own()
        # Cloudify's update goes on after a failed check or update. In a resumed execution, a first attempt gives the
        # operation that failed time to begin again.
        if self._is_dependent and (self._name == "lifecycle.update" or self._retry_number > 0):
            self._halt_after_failure()

        outcome = self._run_script(inputs)
        if outcome["type"] == "retry":
            return self._ctx.operation.retry(outcome["message"], retry_after=self._pause(outcome["afterSeconds"]))
        if outcome["type"] == "error":
            raise self._failure(outcome)
        instance = self._deployment.instance
        state = STATE_AFTER.get((self._name, instance.get("state", "")))
        if state and self._own_source is None:
            self._engine.set_state(instance["id"], state)
        return outcome.get("value")

    def _is_rolling_back_a_scale_out(self) -> bool:
        is_leaving = self._deployment.instance["state"] in ("stopping", "deleting")
        return self._ctx.workflow_id == "scale" and int(self._parameters["delta"]) > 0 and is_leaving

    def _halt_after_failure(self) -> None:
        failure = self._failures.first()
        if failure:
            raise NonRecoverableError(
                f"[halted] {self._deployment.instance['id']} was left as it is, because {failure}"
            )

    def _pause(self, asked: float) -> float:
        if not isinstance(self._engine, ManagerEngine) or self._own_source is not None:
            return asked
        instances = sum(each["node_id"] == self._deployment.node["id"] for each in self._engine.instances())
        return pause_before_retry(asked, self._retry_number, instances)

    def _failure(self, outcome: Json) -> Exception:
        message = outcome["message"]
        may_retry = self._own_source is not None or self._retry_number < RETRIES_OF_A_SHIPPED_FAULT
        recoverable = outcome["recoverable"] and may_retry
        is_final = not recoverable or self._ctx.operation.max_retries == 0
        if is_final and self._is_dependent and not message.startswith("[halted]"):
            self._failures.add_own(message)
        error: Exception = (RecoverableError if recoverable else NonRecoverableError)(message)
        return error

    def _run_script(self, inputs: Json) -> Json:
        connection = self._engine.connection()
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubewright-")))
            start = {**self._describe(inputs), "ownScript": self._copy_own_script(folder), "manager": connection}
            if connection:
                stack.enter_context(lend_host_keys(self._notes, folder))
            node = stack.enter_context(closing(NodeProcess(self._ctx.logger.info, folder if connection else None)))
            node.send(start)
            outcome = self._converse(node)
        return outcome or {"type": "error", "message": node.describe_exit(), "recoverable": True}

    def _describe(self, inputs: Json) -> Json:
        ctx, engine = self._ctx, self._engine
        machines = self._notes.properties.get("record", {}).get("machines", {})
        # Only execute_operation, which has this parameter, passes parameters on to an operation.
        operations = engine.operations(self._deployment.node["id"]) if "operation" in self._parameters else {}
        declared = operations.get(ctx.operation.name, {})
        workflow = engine.workflow()
        # To a script, gaining or losing an instance is a scale, whatever set it off.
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

    def _copy_own_script(self, folder: Path) -> str | None:
        if self._own_source is None:
            return None
        # Keeps Node from obeying a package.json further up, in a folder that others can write to.
        (folder / "package.json").write_text("{}")
        copy = folder / Path(self._script).name
        copy.write_bytes(self._own_source)
        return str(copy)

    def _converse(self, node: NodeProcess) -> Json | None:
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
                    note_uncompared(self._notes, self._ctx.execution_id, message["message"])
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
