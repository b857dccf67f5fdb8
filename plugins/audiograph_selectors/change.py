import attrs
import torch
from torch import Tensor

import audiograph as ag
from audiograph_encoders.linear import require_frames


class Change(ag.Block):
    """Wang's change descriptor: the distance from each frame to the one before, averaged over `smoothing`."""

    @attrs.frozen
    class Config:
        smoothing: ag.Duration = ag.option(ag.Duration("5 frames"), "How many distances are averaged.")

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        require_frames(frames)
        super().__init__(config, frames)
        self.add("distance", Distance(frames))
        self.add("mean", recent_mean(self.output, config.smoothing, "smoothing"))


class Distance(ag.Windowed):
    """The first frame has none before it, and no change."""

    def __init__(self, frames: ag.Spec) -> None:
        super().__init__(None, frames, size=2, left=1, shape=(1,))

    def compute(self, frames: Tensor) -> Tensor:
        return ((frames[:, 1:] - frames[:, :-1]).flatten(2).square().sum(2, keepdim=True) + 1e-12).sqrt()

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        distance, state = super().step(inputs, state)
        return torch.where(inputs.span.index[:, :, None] > 0, distance, 0.0), state


def recent_mean(frames: ag.Spec, length: ag.Duration, option: str) -> ag.RecentMean:
    if (size := frames.frames(length)) > 8192:
        raise ag.OptionError(option, "must be at most 8192 frames.")
    return ag.RecentMean(frames, size)
