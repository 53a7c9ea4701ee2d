"""The one entry point that plugin.yaml names."""

import functools
import logging
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from cloudify.decorators import operation
from cloudify.exceptions import NonRecoverableError, RecoverableError

from .engines import Engine, Json, engine_of
from .node import IDLE_SECONDS, NodeProcess

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
# Our own operations have no limit, so that they can wait for each other. That is not meant for their faults.
RETRIES_OF_A_SHIPPED_FAULT = 5


@operation(resumable=True)  # type: ignore[untyped-decorator]
def run(ctx: Any, script: str, **inputs: Any) -> Any:
    """Runs `script` in Node.js, and ends as it does."""
    engine = engine_of(ctx)
    with tempfile.TemporaryDirectory(prefix="kubewright-") as folder:
        start = {
            "script": script,
            "ownScript": _copy_own_script(engine, script, Path(folder)),
            "manager": engine.connection(),
            "context": _context(ctx, engine, {"script": script, **inputs}),
        }
        with closing(NodeProcess(ctx.logger.info)) as node:
            node.send(start)
            outcome = _converse(ctx, engine, node)

    may_retry = start["ownScript"] is not None or (ctx.operation.retry_number or 0) < RETRIES_OF_A_SHIPPED_FAULT
    fault = RecoverableError if may_retry else NonRecoverableError
    if outcome is None:
        raise fault(node.describe_exit())
    if outcome["type"] == "retry":
        return ctx.operation.retry(outcome["message"], retry_after=outcome["afterSeconds"])
    if outcome["type"] == "error":
        raise (fault if outcome["recoverable"] else NonRecoverableError)(outcome["message"])
    return outcome.get("value")


def _converse(ctx: Any, engine: Engine, node: NodeProcess) -> Json | None:
    outcome = None
    checked = time.monotonic()
    for message in node.messages():
        if message is None:
            if outcome is None and time.monotonic() - checked >= IDLE_SECONDS:
                checked = time.monotonic()
                if engine.cancelled():
                    raise NonRecoverableError("The execution was cancelled.")
        elif message["type"] == "log":
            ctx.logger.log(LEVELS[message["level"]], "%s", message["message"])
        elif message["type"] == "call":
            try:
                node.send({"id": message["id"], "value": _answer(engine, message)})
            except Exception as error:  # The script decides what a failed call means.
                node.send({"id": message["id"], "error": f"{type(error).__name__}: {error}"})
        else:
            outcome = message
    return outcome


def _answer(engine: Engine, call: Json) -> Any:
    if call["method"] == "read":
        instance = engine.instance(call["instanceId"])
        return {"version": instance.get("version", 0), "properties": instance.get("runtime_properties") or {}}
    if call["method"] == "swap":
        return engine.swap(call["instanceId"], call["version"], call["properties"])
    return {
        "nodes": [_node_info(node) for node in engine.nodes()],
        "instances": [_instance_info(instance) for instance in engine.instances()],
    }


def _copy_own_script(engine: Engine, script: str, folder: Path) -> str | None:
    source = engine.resource(script)
    if source is None:
        return None
    # Keeps Node from obeying a package.json further up, in a folder that others can write to.
    (folder / "package.json").write_text("{}")
    copy = folder / Path(script).name
    copy.write_bytes(source)
    return str(copy)


def _context(ctx: Any, engine: Engine, inputs: Json) -> Json:
    # In an operation of a relationship, this is the end that the operation runs on.
    instance = engine.instance(ctx._context["node_id"])
    node_of = functools.cache(engine.node)
    node = node_of(instance["node_id"])
    hierarchies = {link["type"]: link["type_hierarchy"] for link in node.get("relationships") or []}
    return {
        "deploymentId": ctx.deployment.id,
        "executionId": ctx.execution_id,
        "workflow": ctx.workflow_id,
        "parameters": engine.parameters(),
        "retryNumber": ctx.operation.retry_number or 0,
        "node": _node_info(node),
        "instance": _instance_info(instance),
        "inputs": inputs,
        "targets": [
            {
                "relationship": hierarchies[link["type"]],
                "node": _node_info(node_of(link["target_name"])),
                "instanceId": link["target_id"],
            }
            for link in instance.get("relationships") or []
        ],
    }


def _node_info(node: Json) -> Json:
    return {"id": node["id"], "typeHierarchy": node["type_hierarchy"], "properties": node["properties"]}


def _instance_info(instance: Json) -> Json:
    return {
        "id": instance["id"],
        "nodeId": instance["node_id"],
        "state": instance.get("state") or "uninitialized",
        "hostId": instance.get("host_id"),
    }
