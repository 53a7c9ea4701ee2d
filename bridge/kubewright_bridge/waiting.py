"""An operation waits for another by being retried. This decides how often, and when the wait has become pointless."""

import random

from .engines import Json
from .notes import Notes

SECONDS_PER_INSTANCE = 2
LONGEST_PAUSE = 300


def pause_before_retry(asked: float, retry_number: int, instances: int) -> float:
    """Each attempt starts Python and Node.js in a slot that the whole manager shares.

    The pause grows until all instances of a node together make one attempt every two seconds. A free turn is still
    taken soon, because the attempts are spread at random.
    """
    longest = min(SECONDS_PER_INSTANCE * instances, LONGEST_PAUSE)
    pause: float = min(asked * 3 ** min(retry_number + 1, 5), longest)
    return max(asked, pause * random.uniform(0.5, 1.5))


class Failures:
    """The operations that have failed for good in this execution. Cloudify would let others wait ten minutes more."""

    def __init__(self, notes: Notes, execution_id: str, operation: str) -> None:
        self._notes = notes
        self._execution_id = execution_id
        self._operation = operation

    def first(self) -> str | None:
        """The operation, and its error."""
        failed = failures_in(self._notes.latest, self._execution_id)
        return next((f"{operation} failed: {message}" for operation, message in failed.items()), None)

    def add_own(self, message: str) -> None:
        def add(notes: Json) -> None:
            failed = {**failures_in(notes, self._execution_id), self._operation: message}
            notes["failures"] = {self._execution_id: failed}

        self._notes.change(add)

    def remove_own(self) -> None:
        """A resumed execution runs the failed operation again."""
        if self._operation in failures_in(self._notes.latest, self._execution_id):
            self._notes.change(lambda notes: failures_in(notes, self._execution_id).pop(self._operation, None))


def failures_in(notes: Json, execution_id: str) -> dict[str, str]:
    failed: dict[str, str] = notes.get("failures", {}).get(execution_id, {})
    return failed
