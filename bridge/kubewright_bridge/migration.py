"""Migrates a deployment that kubewright 0.1.0 made on a manager: it hides its secrets and adopts its host keys."""

import json
import os
import re
from pathlib import Path
from typing import Any

from cloudify_rest_client.exceptions import CloudifyClientError

from .engines import Json, ManagerEngine
from .state import BridgeState

FORMAT = 1
PRIVATE_SECRETS = ("kubeconfig", "bootstrap_token", "network_token")


def migrate(engine: ManagerEngine, state: BridgeState, logger: Any) -> None:
    if state.cluster_id is None or state.latest.get("format") == FORMAT:
        return
    keys: list[str] = []
    done = True
    if state.properties.get("record", {}).get("machines"):
        nodes = engine.nodes()
        cluster_node = engine.instance(state.cluster_id)["node_id"]
        settings = engine.properties(next(node for node in nodes if node["id"] == cluster_node))
        keys = _shared_host_keys(json.dumps([settings, state.properties, *(node["properties"] for node in nodes)]))
        done = settings.get("existing", False) or _hide_secrets(engine, settings.get("secret_prefix", ""), logger)

    def store(latest: Json) -> None:
        latest.setdefault("host_keys", keys)
        if done:
            latest["format"] = FORMAT

    state.change(store)


def _shared_host_keys(deployment: str) -> list[str]:
    """0.1.0 kept one known_hosts for all tenants. Returns its lines for the hosts that this deployment mentions."""
    file = Path(os.environ.get("KUBEWRIGHT_HOME") or Path.home() / ".kubewright") / "known_hosts"
    lines = [line for line in file.read_text().splitlines() if line.strip()] if file.is_file() else []
    hosts = (re.sub(r"^\[(.*)\]:\d+$", r"\1", line.split()[0]) for line in lines)
    return [
        line
        for line, host in zip(lines, hosts, strict=True)
        if re.search(rf"(?<![\w.-]){re.escape(host)}(?![\w.-])", deployment, re.IGNORECASE)
    ]


def _hide_secrets(engine: ManagerEngine, prefix: str, logger: Any) -> bool:
    """Returns False if this user may not hide them."""
    for name in PRIVATE_SECRETS:
        try:
            engine.client.secrets.update(prefix + name, is_hidden_value=True)
        except CloudifyClientError as error:
            if error.status_code == 403:
                logger.warning(f"Every viewer can read {prefix + name}. Only its creator or a manager can hide it.")
                return False
            if error.status_code != 404:
                raise
    return True
