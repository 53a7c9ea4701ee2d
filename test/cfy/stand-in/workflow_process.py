"""Runs one workflow with Cloudify's own dispatcher. Its operations go to the stand-in in place of RabbitMQ."""

import json
import sys
import threading
from typing import Any
from urllib.request import urlopen

from cloudify.dispatch import dispatch
from cloudify.workflows import amqp_dispatcher

url, context, parameters = sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3])


class Dispatcher:
    def __init__(self, workflow_ctx: Any) -> None:
        self._handler = amqp_dispatcher._WorkflowTaskHandler(workflow_ctx)

    def send_task(self, task: Any, *_: Any) -> None:
        urlopen(f"{url}/tasks/{task.id}", json.dumps(task.kwargs).encode()).close()

    def wait_for_result(self, task: Any, *_: Any) -> None:
        def wait() -> None:
            response = json.load(urlopen(f"{url}/tasks/{task.id}"))
            task.error = response.get("error")
            self._handler._task_callback(task, response)

        threading.Thread(target=wait, daemon=True).start()

    def cleanup(self) -> None:
        pass


amqp_dispatcher.TaskDispatcher = Dispatcher
dispatch(context, **parameters)
