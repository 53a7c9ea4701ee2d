"""Finds, starts and ends the Node.js process of one operation."""

import functools
import json
import os
import re
import selectors
import shutil
import socket
import subprocess
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from cloudify.exceptions import NonRecoverableError

from .engines import Json

OLDEST_NODE = (20, 19)
IDLE_SECONDS = 5
# Longer than the time that the runner gives a cancelled operation.
EXIT_SECONDS = 15

LOCAL_ADVICE = "Install Node.js {}.{} or later, or set KUBEWRIGHT_NODE to its path."
MANAGER_ADVICE = (
    "Unpack Node.js {}.{} or later on each manager, set mgmtworker.extra_env.KUBEWRIGHT_NODE in "
    "/etc/cloudify/config.yaml to the path of its `node`, and run: cfy_manager configure"
)


@functools.cache
def find_node(name: str, on_manager: bool) -> str:
    advice = (MANAGER_ADVICE if on_manager else LOCAL_ADVICE).format(*OLDEST_NODE)
    path = shutil.which(name)
    if path is None:
        raise NonRecoverableError(f"[node-missing] kubewright cannot find the program {name}. {advice}")
    version = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    numbers = re.match(r"v(\d+)\.(\d+)", version)
    if numbers is None or (int(numbers[1]), int(numbers[2])) < OLDEST_NODE:
        raise NonRecoverableError(f"[node-too-old] {path} reports the version '{version}'. {advice}")
    return path


def find_runner() -> Path:
    package = Path(__file__).resolve().parent
    # A wagon has the JavaScript inside the package. A checkout and the npm package have it two folders up.
    for root in (package / "js", package.parent.parent):
        runner = root / "dist" / "bridge" / "runner.js"
        if runner.is_file():
            return runner
    raise NonRecoverableError(
        "[runner-missing] This copy of the bridge has no JavaScript. Install the wagon from `kubewright plugin build`."
    )


class NodeProcess:
    """Messages travel on a socket of their own, so that what a script prints cannot be taken for one."""

    def __init__(self, on_output: Callable[[str], None], manager_home: Path | None) -> None:
        """On a manager, Node gets a state folder of its own, so that no tenant's files reach another's operation."""
        program = find_node(os.environ.get("KUBEWRIGHT_NODE") or "node", manager_home is not None)
        command = [program, str(find_runner())]
        self._on_output = on_output
        self._last_output: deque[str] = deque(maxlen=20)
        self._channel, theirs = socket.socketpair()
        # Pinned downloads are public and checked at each use, so all tenants may share them.
        cache = {"KUBEWRIGHT_CACHE": os.path.expanduser("~/.cache/kubewright")}
        with theirs:
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env={**cache, **os.environ, "KUBEWRIGHT_HOME": str(manager_home)} if manager_home else None,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        assert self._process.stdout is not None
        self._output = self._process.stdout

    def send(self, message: Json) -> None:
        # If Node has gone, messages() ends, and the caller reports that. YAML can hold dates, which JSON cannot.
        with suppress(ConnectionError):
            self._channel.sendall(json.dumps(message, default=str).encode() + b"\n")

    def messages(self) -> Iterator[Json | None]:
        """Yields each message, and None when there has been none for a while, until Node closes the channel."""
        channel, output = self._channel.fileno(), self._output.fileno()
        partial = {channel: b"", output: b""}
        with selectors.DefaultSelector() as selector:
            for descriptor in partial:
                selector.register(descriptor, selectors.EVENT_READ)
            while True:
                ready = {key.fd for key, _ in selector.select(IDLE_SECONDS if channel in partial else 0)}
                if not ready and channel not in partial:
                    return
                for descriptor in ready:
                    data = _read(descriptor)
                    *lines, partial[descriptor] = (partial[descriptor] + data).split(b"\n")
                    if not data:
                        selector.unregister(descriptor)
                        del partial[descriptor]
                    for line in lines:
                        if descriptor == channel:
                            yield json.loads(line)
                        else:
                            self._last_output.append(line.decode(errors="replace"))
                            self._on_output(self._last_output[-1])
                yield None

    def close(self) -> None:
        """The runner is cancelled when the channel closes, and so also when this process dies."""
        self._channel.close()
        try:
            self._process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._output.close()

    def describe_exit(self) -> str:
        return "\n".join([f"Node.js ended with status {self._process.returncode} and no result.", *self._last_output])


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 1 << 16)
    except ConnectionResetError:
        return b""
