"""The three kinds of node whose `step` is already written."""

import math
from typing import Any

import torch
from torch import Tensor

from audiograph.core.spec import Spec
from audiograph.graph.limits import MOST_WINDOW_VALUES, require_within
from audiograph.graph.node import Inputs, Node, State, Timing
from audiograph.graph.span import Count

_LEAST_ROW = 8  # samples


class Pointwise(Node):
    """Each output frame is a function of the input frames at the same time. Write `compute`."""

    def compute(self, *frames: Any, **_: Any) -> Tensor:
        """Return the output, given one `[batch, frames, *shape]` tensor for each port."""
        raise NotImplementedError

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        return self.compute(*inputs.ports), state


class Windowed(Node):
    """Output frame k is a function of `size` input frames, from `k * hop - left` on. Write `compute`.

    The window is centred unless `left` is given; `left = size - hop` adds no delay.
    """

    def __init__(
        self,
        config: Any,
        frames: Spec,
        *,
        size: int,
        hop: int = 1,
        left: int | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        """`size`, `hop` and `left` count input frames, or samples for audio. `shape` is that of one output frame."""
        left = size // 2 if left is None else left
        if size < 1 or hop < 1 or left < 0:
            raise ValueError(f"a window needs size >= 1, hop >= 1 and left >= 0, not {size}, {hop} and {left}.")
        require_within(max(size, left + hop) * frames.features, MOST_WINDOW_VALUES, "values in a window")
        delay = max(0, (size - left - 1) // hop)
        super().__init__(config, frames, shape=shape, timing=Timing(takes=hop, delay=delay))
        self.size, self.hop, self.left = size, hop, left
        self._kept = left + delay * hop
        self._unused = self._kept + hop - size

    def compute(self, frames: Tensor) -> Tensor:
        """Maps `(n - 1) * hop + size` frames to n, without padding in time."""
        raise NotImplementedError

    def windows(self, frames: Tensor) -> Tensor:
        """The argument of `compute` as a view `[batch, n, *shape, size]`."""
        common = math.gcd(self.size, self.hop)
        row = common if common >= _LEAST_ROW else self.hop
        if not torch.compiler.is_exporting() or frames.ndim > 2 or row < _LEAST_ROW:
            return frames.unfold(1, self.size, self.hop)
        # ONNX would gather sample by sample. Gathering whole rows only copies.
        spare, count = -self.size % row, (frames.shape[1] - self.size) // self.hop + 1
        rows = (torch.nn.functional.pad(frames, (0, spare)) if spare else frames).unflatten(1, (-1, row))
        index = torch.arange(count)[:, None] * (self.hop // row) + torch.arange((self.size + spare) // row)
        joined = rows.index_select(1, index.flatten()).reshape(frames.shape[0], -1, self.size + spare)
        return joined[:, :, : self.size] if spare else joined

    def initial_state(self, batch: int) -> State:
        return (torch.zeros(batch, self._kept, *self.input.shape),) if self._kept else ()

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        joined = inputs.frames
        if self._kept:
            past = state[0]
            joined = inputs.span.clear_after(past, joined) if self.clears_itself else torch.cat([past, joined], 1)
            state = (joined[:, -self._kept :],)
        elif self.clears_itself:
            joined = inputs.span.clear(joined)
        return self.compute(joined[:, : -self._unused] if self._unused else joined), state

    def length(self, frames: Count) -> Count:
        if self.input.is_audio and not self.output.is_audio:
            # The grid that all frontends share: a frame at every k * hop up to and including the end.
            return (frames // self.hop + 1) * (frames > 0)
        return super().length(frames)


class Recurrent(Node):
    """Keeps `memory[t] = decay[t] * memory[t - 1] + drive[t]`, from zero. Write `update` and `compute`."""

    def update(self, frames: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """`(decay, drive)`, each broadcastable to `frames`. `index` counts frames from 0.

        Both arguments are float64: in float32 a slow memory drifts with the size of the steps.
        """
        raise NotImplementedError

    def compute(self, frames: Tensor, memory: Tensor) -> Tensor:
        """Return the output, given the input and the memory at each frame, both `[batch, frames, *shape]`."""
        raise NotImplementedError

    def initial_state(self, batch: int) -> State:
        return (torch.zeros(batch, 1, *self.input.shape, dtype=torch.float64),)

    def cap(self, batch: int) -> int:
        return max(16, 2**15 // (batch * self.input.features))

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        frames, span = inputs.frames, inputs.span
        index = span.index.clamp(min=0).double()[(..., *[None] * len(self.input.shape))]
        decay, drive = self.update(frames.double(), index)
        decay = span.clear(decay + torch.zeros_like(index), fill=1.0)
        drive = span.clear(drive + torch.zeros_like(index))
        # A doubling scan: after each round, a frame sums twice as many of those before it.
        for depth in range((span.most - 1).bit_length()):
            drive = drive + decay * _later(drive, 2**depth, 0.0)
            decay = decay * _later(decay, 2**depth, 1.0)
        memory = drive + decay * state[0]
        return self.compute(frames, memory.to(frames.dtype)), (memory[:, -1:],)


def _later(values: Tensor, frames: int, fill: float) -> Tensor:
    padding = [0, 0] * (values.ndim - 2) + [frames, 0]
    return torch.nn.functional.pad(values, padding, value=fill)[:, :-frames]


class RecentMean(Windowed):
    """The mean of the last `size` frames, or of all the frames so far if they are fewer. Its frames are flat."""

    def __init__(self, frames: Spec, size: int) -> None:
        super().__init__(None, frames, size=size, left=size - 1, shape=(frames.features,))

    def compute(self, frames: Tensor) -> Tensor:
        picture = frames.flatten(2)[:, None].permute(0, 3, 1, 2)  # one row high, with the features as its channels
        return torch.nn.functional.avg_pool2d(picture, (1, self.size), 1)[:, :, 0].transpose(1, 2)

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        means, state = super().step(inputs, state)
        return means * (self.size / (inputs.span.index[:, :, None] + 1).clamp(1, self.size)), state
