"""Limits far above real use. Past them, a pipeline is refused before it takes the memory or the time."""

from typing import Any

from audiograph.core.errors import PipelineError

MOST_PARAMETERS = 10**8
MOST_FEATURES = 2**20  # in a frame
MOST_VALUES_A_SECOND = 2**26  # along an edge
MOST_WINDOW_VALUES = 2**25
MOST_STATE_VALUES = 2**27  # of one stream
MOST_WAIT_SECONDS = 300  # for a block, and for a delay


def require_within(amount: Any, limit: int, what: str) -> None:
    if amount > limit:
        raise PipelineError(f"it would need {float(min(amount, 10**300)):.3g} {what}, and the limit is {limit:,}.")
