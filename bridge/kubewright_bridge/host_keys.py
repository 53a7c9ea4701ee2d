"""On a manager, host keys belong to the deployment. Tenants may use the same addresses, and managers share no disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .engines import Json
from .notes import Notes


@contextmanager
def lend_host_keys(notes: Notes, home: Path) -> Iterator[None]:
    """Puts the deployment's keys where Node looks for them, and afterwards stores what Node has added or removed."""
    file = home / "known_hosts"
    lent: list[str] = notes.latest.get("host_keys", [])
    file.write_text("".join(f"{line}\n" for line in lent))
    try:
        yield
    finally:
        returned = [line for line in file.read_text().splitlines() if line]

        def merge(latest: Json) -> None:
            kept = [line for line in latest.get("host_keys", []) if line in returned or line not in lent]
            latest["host_keys"] = list(dict.fromkeys(kept + [line for line in returned if line not in lent]))

        if returned != lent:
            notes.change(merge)
