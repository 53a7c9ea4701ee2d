"""A stand-in for a Cloudify Manager: its REST API, and a worker that runs Cloudify's real workflows and dispatcher.

Arguments: a certificate and its key. It prints the URL of a plain listener, at which tests drive it.
"""

import json
import os
import ssl
import subprocess
import sys
import threading
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from cloudify.dispatch import dispatch
from cloudify.error_handling import serialize_known_exception
from state import ADMIN, Deployment, Json, Refused, Secrets

STOCK_UPDATE = {"operation": "cloudify.plugins.workflows.update"}

lock = threading.Condition()
deployments: dict[str, Deployment] = {}
secrets = Secrets()
executions: dict[str, Json] = {}
updates: dict[str, Json] = {}
operations: dict[str, Json] = {}
responses: dict[str, Json] = {}
logs: dict[str, list[str]] = defaultdict(list)


def page(items: list[Any]) -> Json:
    return {"items": items, "metadata": {"pagination": {"total": len(items), "size": 1000, "offset": 0}}}


def run_operation(task_id: str, kwargs: Json) -> None:
    try:
        response = {"result": dispatch(**kwargs)}
    except Exception as error:
        response = {"error": serialize_known_exception(getattr(error, "wrapped_exc", error))}
    with lock:
        responses[task_id] = response
        lock.notify_all()


def run_workflow(execution: Json) -> Json:
    """Returns once the workflow's process has ended. A resume makes the old token void."""
    execution.update(token=str(uuid.uuid4()), error="")
    context = {
        **{key: execution[key] for key in ("deployment_id", "workflow_id", "resume")},
        **{"type": "workflow", "task_name": execution["task_name"], "blueprint_id": execution["deployment_id"]},
        **{"execution_id": execution["id"], "execution_token": execution["token"], "tenant": {"name": "team"}},
        **{"rest_host": ["127.0.0.1"], "rest_port": secure.server_port},
    }
    words = [url + "/stand-in", json.dumps(context), json.dumps(execution["parameters"])]
    process = subprocess.Popen([sys.executable, str(Path(__file__).with_name("workflow_process.py")), *words])
    while process.poll() is None:
        lock.wait(0.1)
    return {**execution, "log": "\n".join(logs[execution["id"]])}


def start_execution(body: Json) -> Json:
    deployment, name, parameters = deployments[body["deployment_id"]], body["workflow_id"], body["parameters"]
    workflow = STOCK_UPDATE if body.get("stock") else deployment.plan["workflows"][name]
    if not deployment.is_available(name):
        raise Refused(400, "unavailable_workflow_error", f"Workflow not available: {name}")
    if name == "update":
        inputs = {**deployment.plan["inputs"], **parameters.pop("inputs")}
        parameters["update_id"] = str(uuid.uuid4())
        updates[parameters["update_id"]] = deployment.plan_update(inputs, parameters.pop("dropped_nodes", []))
    # Undeclared parameters reach the workflow as they are, and not its operation_kwargs.
    defaults = {key: each["default"] for key, each in workflow.get("parameters", {}).items() if "default" in each}
    execution = {"user": ADMIN, **body, "status": "pending", "resume": False, "task_name": workflow["operation"]}
    execution["parameters"] = {**defaults, **parameters}
    executions[execution["id"]] = execution
    return run_workflow(execution)


def resume(execution: Json) -> Json:
    """An operation that was under way keeps its response, which the resumed workflow then receives."""
    own = [each for each in operations.values() if each["graph_id"].startswith(execution["id"])]
    retried = {each["parameters"].get("retried_task") for each in own}
    for operation in own:
        if operation["state"] in ("failed", "rescheduled") and operation["id"] not in retried:
            operation.update(state="pending", parameters={**operation["parameters"], "current_retries": 0})
            responses.pop(operation["id"], None)
    execution.update(status="pending", resume=True)
    return run_workflow(execution)


def answer_test(method: str, path: list[str], body: Json) -> Any:
    match method, *path:
        case "POST", "deployments", name:
            deployments[name] = Deployment(body["blueprint"], body["inputs"])
        case "GET", "deployments", name:
            return {"inputs": deployments[name].plan["inputs"], "instances": [*deployments[name].instances.values()]}
        case "POST", "deployments", name, instance_id:
            deployments[name].instances[instance_id].update(body)
        case _, "secrets":
            secrets.stored.update(body)
            return secrets.stored
        case "POST", "executions":
            return start_execution(body)
        case "POST", "executions", execution_id, "cancel":
            executions[execution_id]["status"] = "cancelling"
        case "POST", "executions", execution_id, "resume":
            return resume(executions[execution_id])
        case "POST", "tasks", task_id:
            threading.Thread(target=run_operation, args=(task_id, body), daemon=True).start()
        case "GET", "tasks", task_id:
            lock.wait_for(lambda: task_id in responses)
            return responses[task_id]
        case "GET", "responses":
            return list(responses.values())
    return {}


def answer_graphs(execution: Json, method: str, path: list[str], query: Json, body: Json) -> tuple[int, Any]:
    match method, *path:
        case "GET", "tasks_graphs":
            graph_id = execution["id"] + query["name"]
            return 200, page([{"id": graph_id}] if graph_id in execution.get("graphs", []) else [])
        case "POST", "tasks_graphs", _:
            graph_id = execution["id"] + body["name"]
            execution.setdefault("graphs", []).append(graph_id)
            operations.update({each["id"]: {**each, "graph_id": graph_id} for each in body["operations"]})
            return 201, {"id": graph_id}
        case "GET", "operations":
            return 200, page([each for each in operations.values() if each["graph_id"] == query["graph_id"]])
        case "PUT", "operations", operation_id:
            operations[operation_id] = {**body, "id": operation_id, "state": "pending"}
            return 201, operations[operation_id]
        case "GET", "operations", operation_id:
            return 200, operations[operation_id]
        case "PATCH", "operations", operation_id:
            operation = operations[operation_id]
            operation["state"] = body["state"]
            logs[execution["id"]] += [body["exception"]] if body.get("exception") else []
            if (operation["type"], body["state"]) == ("SetNodeInstanceStateTask", "succeeded"):
                change = operation["parameters"]["task_kwargs"]
                deployments[execution["deployment_id"]].instances[change["node_instance_id"]]["state"] = change["state"]
            return 200, {}
    raise Refused(404, "not_found_error", f"{method} {path}")


def answer_api(execution: Json, method: str, path: list[str], query: Json, body: Json) -> tuple[int, Any]:
    name = execution["deployment_id"]
    deployment = deployments[name]
    match method, *path:
        case _, "secrets", key:
            return 200, secrets.request(method, key, execution["user"], body)
        case "GET", "executions", _:
            return 200, execution
        case "PATCH", "executions", _:
            execution.update(body)
            return 200, execution
        case "POST", "events":
            logs[execution["id"]] += [each["message"]["text"] for each in body.get("logs") or []]
            return 201, {}
        case "GET", "provider", "context":
            return 200, {"context": {}}
        case "GET", "config" | "plugins":
            return 200, page([])
        case "GET", "blueprints", _:
            return 200, {"visibility": "tenant", "plan": deployment.blueprint}
        case "GET", "deployments", _:
            workflows = [{**each, "name": key} for key, each in deployment.plan["workflows"].items()]
            return 200, {"blueprint_id": name, "workflows": workflows, "scaling_groups": deployment.groups}
        case "PATCH", "deployments", _:
            deployment.plan = deployment.prepare(body["inputs"])
            return 200, {}
        case "GET", "nodes":
            return 200, page(deployment.nodes(query))
        case "POST", "evaluate", "functions":
            return 200, {"payload": deployment.evaluate(body["payload"])}
        case "GET", "node-instances":
            return 200, page(list(deployment.instances.values()))
        case "GET", "node-instances", instance_id:
            return 200, deployment.instances[instance_id]
        case "PATCH", "node-instances", instance_id:
            instance = deployment.instances[instance_id]
            if not query.get("force") and body["version"] != instance["version"]:
                raise Refused(409, "conflict_error")
            instance.update(body, version=instance["version"] + 1)
            return 200, instance
        case "GET" | "PATCH", "deployment-updates", update_id:
            return 200, updates[update_id]
        case "POST", "deployment-modifications":
            return 201, deployment.start_modification(body["nodes"])
        case "GET", "deployment-modifications":
            found = [each for each in deployment.modifications.values() if each["status"] == query["status"]]
            return 200, page(found[::-1] if query.get("_sort") == "-created_at" else found)
        case _, "deployment-modifications", modification_id, *action:
            modification = deployment.modifications[modification_id]
            if action:
                {"finish": deployment.finish_modification, "rollback": deployment.roll_back}[action[0]](modification)
            return 200, modification
    return answer_graphs(execution, method, path, query, body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self) -> None:
        address = urlsplit(self.path)
        path = address.path.removeprefix("/api/v3.1").split("/")[1:]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        with lock:
            try:
                if path[0] == "stand-in":
                    status, reply = 200, answer_test(self.command, path[1:], body)
                else:
                    status, reply = answer_api(self.caller(), self.command, path, dict(parse_qsl(address.query)), body)
            except Refused as refusal:
                status, reply = refusal.status, refusal.body
            data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def caller(self) -> Json:
        for execution in executions.values():
            if execution["token"] == self.headers.get("Execution-Token"):
                return execution
        raise Refused(401, "unauthorized_error")

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_: Any) -> None:
        pass


ThreadingHTTPServer.request_queue_size = 128
plain, secure = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(*sys.argv[1:3])
secure.socket = tls.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
url = f"http://127.0.0.1:{plain.server_port}"
os.environ.update(LOCAL_REST_CERT_FILE=sys.argv[1], MANAGER_NAME="stand-in")
os.environ["MANAGER_FILE_SERVER_URL"] = f"https://127.0.0.1:{secure.server_port}/resources"
threading.Thread(target=secure.serve_forever, daemon=True).start()
print(url, secure.server_port, flush=True)
plain.serve_forever()
