"""Which frames of a step are real, worked out from two counters."""

from functools import cached_property

import attrs
import torch
from torch import Tensor

type Count = int | Tensor
"""A number of frames: one int for the whole batch, or a `[batch]` tensor."""
UNLESS_STEADY = "audiograph::UnlessSteady"


@attrs.define(eq=False, slots=False)
class Span:
    """Where a step's frames lie in each row's recording."""

    clock: Count  # how many steps of `stride` frames have gone before
    length: Count | None  # how many frames the recording has; None until its end is known
    frames: int
    most: int  # the largest that `frames` can be: a plain int even in an export, so loops may depend on it
    batch: int
    device: torch.device
    stride: int = 1
    lead: int = 0  # the delay: how many invalid frames came first
    after: dict[object, Span | None] = attrs.field(factory=dict, init=False)  # by node, so that its masks are shared

    @cached_property
    def first(self) -> Count:
        """The number of the step's first frame. It is negative while a delay leads in."""
        return self.clock * self.stride - self.lead

    @cached_property
    def index(self) -> Tensor:
        """`[batch, frames]`: each frame's number in its recording."""
        return (_column(self.first) + torch.arange(self.frames, device=self.device)).expand(self.batch, -1)

    @cached_property
    def valid(self) -> Tensor:
        """`[batch, frames]`: false before the recording's start and after its end."""
        started = self.index >= 0
        valid = started if self.length is None else started & (self.index < _column(self.length))
        return unless_steady(valid, started)

    @cached_property
    def _invalid(self) -> Tensor:
        return (~self.valid).flatten().nonzero()[:, 0]

    @property
    def all_valid(self) -> bool:
        """True only when that is known without looking into a tensor."""
        if not isinstance(self.clock, int):
            return self.lead <= 0 and self.length is None
        first, length = int(self.first), self.length
        return first >= 0 and (length is None or (isinstance(length, int) and first + self.frames <= length))

    def clear(self, values: Tensor, fill: float = 0.0) -> Tensor:
        """`values` with `fill` in the invalid frames. Multiplying by a mask would keep NaN."""
        if self.all_valid:
            return values
        if values.is_cpu and values.ndim > 2 and not torch.compiler.is_exporting():
            # The same as below, and several times faster: a CPU does not vectorise a broadcast `where`.
            return values.flatten(0, 1).index_fill(0, self._invalid, fill).view(values.shape)
        return unless_steady(torch.where(self.valid[(..., *[None] * (values.ndim - 2))], values, fill), values)

    def clear_after(self, past: Tensor, values: Tensor) -> Tensor:
        """The frames of `past`, and then `clear(values)`. On a CPU, that takes one copy and not two."""
        if self.all_valid or not values.is_cpu or torch.compiler.is_exporting():
            return torch.cat([past, self.clear(values)], 1)
        joined = torch.cat([past, values], 1)
        joined[self._invalid // self.frames, self._invalid % self.frames + past.shape[1]] = 0
        return joined

    def part(self, start: int, frames: int) -> Span:
        return attrs.evolve(self, lead=self.lead - start, frames=frames, most=frames)


def unless_steady(masked: Tensor, steady: Tensor) -> Tensor:
    """`masked`. A trace keeps both, and takes `steady` for the steps in which every frame is real."""
    if not torch.compiler.is_exporting():
        return masked
    return torch.onnx.ops.symbolic(UNLESS_STEADY, (masked, steady), dtype=masked.dtype, shape=masked.shape, version=1)


def _column(count: Count) -> Count:
    return count[:, None] if isinstance(count, Tensor) else count
