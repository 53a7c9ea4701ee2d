"""On a manager, host keys belong to the deployment. Tenants may use the same addresses, and managers share no disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .engines import Json
from .state import BridgeState


@contextmanager
def deployment_known_hosts(state: BridgeState, home: Path) -> Iterator[None]:
    """Writes the deployment's keys to a known_hosts file, and afterwards stores what Node.js has added or removed."""
    file = home / "known_hosts"
    before: list[str] = state.latest.get("host_keys", [])
    file.write_text("".join(f"{line}\n" for line in before))
    try:
        yield
    finally:
        after = [line for line in file.read_text().splitlines() if line]

        def merge(latest: Json) -> None:
            kept = [line for line in latest.get("host_keys", []) if line in after or line not in before]
            latest["host_keys"] = list(dict.fromkeys(kept + [line for line in after if line not in before]))

        if after != before:
            state.change(merge)
