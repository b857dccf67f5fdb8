"""Which frames of a step are real, worked out from two counters."""

from functools import cached_property

import attrs
import torch
from torch import Tensor

Count = int | Tensor  # one int for the whole batch, or a `[batch]` tensor


@attrs.define(eq=False, slots=False)
class Span:
    """Where a step's frames lie in each row's recording."""

    first: Count  # the index of the step's first frame; negative while a delay leads in
    length: Count | None  # how many frames the recording has; None until its end is known
    frames: int
    most: int  # the largest that `frames` can be: a plain int even in an export, so loops may depend on it
    batch: int
    device: torch.device
    delayed: bool = True  # False promises that `first` is never negative

    @cached_property
    def index(self) -> Tensor:
        """`[batch, frames]`: each frame's number in its recording."""
        return (_column(self.first) + torch.arange(self.frames, device=self.device)).expand(self.batch, -1)

    @cached_property
    def valid(self) -> Tensor:
        """`[batch, frames]`: false before the recording's start and after its end."""
        started = self.index >= 0
        return started if self.length is None else started & (self.index < _column(self.length))

    @property
    def all_valid(self) -> bool:
        """True only when that is known without looking into a tensor."""
        first, length = self.first, self.length
        if self.delayed and (isinstance(first, Tensor) or first < 0):
            return False
        if length is None:
            return True
        return isinstance(first, int) and isinstance(length, int) and first + self.frames <= length

    def clear(self, values: Tensor, fill: float = 0.0) -> Tensor:
        """`values` with `fill` in the invalid frames. Multiplying by a mask would keep NaN."""
        if self.all_valid:
            return values
        return torch.where(self.valid[(..., *[None] * (values.ndim - 2))], values, fill)

    def part(self, start: int, frames: int) -> "Span":
        return attrs.evolve(self, first=self.first + start, frames=frames, most=frames)


def _column(count: Count) -> Count:
    return count[:, None] if isinstance(count, Tensor) else count
