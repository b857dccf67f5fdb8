"""Limits far above real use. Past them, a pipeline is refused before it takes the memory or the time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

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


class ParameterBudget:
    """Counts parameters as modules take them, which is before they are filled."""

    used = 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        def count(_module: object, _name: str, parameter: torch.Tensor | None) -> None:
            self.used += 0 if parameter is None else parameter.numel()
            require_within(self.used, MOST_PARAMETERS, "parameters or more")

        hook = torch.nn.modules.module.register_module_parameter_registration_hook(count)
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "allocate" not in str(error):
                raise
            raise PipelineError("it is too large for this computer's memory.") from error
        finally:
            hook.remove()
