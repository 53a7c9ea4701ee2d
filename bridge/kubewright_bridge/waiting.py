"""An operation waits for another by being retried. This decides how often, and notes the failures that end a wait."""

import random

from .engines import Json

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


def failures_in(state: Json, execution_id: str) -> dict[str, str]:
    """The error of each operation that has failed for good. Cloudify alone would let the others wait ten minutes."""
    failed: dict[str, str] = state.get("failures", {}).get(execution_id, {})
    return failed


def add_failure(state: Json, execution_id: str, operation: str, message: str) -> None:
    state["failures"] = {execution_id: {**failures_in(state, execution_id), operation: message}}


def describe_failures(state: Json, execution_id: str) -> list[str]:
    return [f"{operation} failed: {message}" for operation, message in failures_in(state, execution_id).items()]
