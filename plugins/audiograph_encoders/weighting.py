"""Weighing features by their recent past, where an offline network would pool over the whole clip."""

import attrs
import torch
from torch import Tensor, nn

import audiograph as ag
from audiograph_encoders.linear import require_frames
from audiograph_frontends.joins import Add
from audiograph_frontends.normalize import Centre, Normalize


class Weights(Centre):
    """From 0 to 1 for each feature, by a small network on the features' running means."""

    def __init__(self, frames: ag.Spec, memory: ag.Duration) -> None:
        super().__init__(Normalize.Config(memory), frames)
        hidden = max(4, frames.features // 4)
        self.network = nn.Sequential(nn.Linear(frames.features, hidden), nn.GELU(), nn.Linear(hidden, frames.features))

    def compute(self, frames: Tensor, memory: Tensor) -> Tensor:
        return self.network(memory.flatten(2)).sigmoid().view_as(frames)


class Blend(ag.Pointwise):
    def compute(self, weights: Tensor, first: Tensor, second: Tensor | None = None) -> Tensor:
        return 2 * weights * first if second is None else torch.lerp(second, first, weights)


class BandGate(ag.Block):
    """Song's weighting of filters: scales each band by a learned function of all the bands' running means."""

    @attrs.frozen
    class Config:
        memory: ag.Duration = ag.option(ag.Duration("1s"), "The time constant of the means.")

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        require_frames(frames)
        super().__init__(config, frames)
        self.add("weights", Weights(frames, config.memory))
        self.add("scaled", Blend(None, frames), "weights", "input")


class Selection(ag.Block):
    """A selective kernel's choice between two branches."""

    def __init__(self, frames: ag.Spec) -> None:
        super().__init__(None, frames, other=frames)
        self.add("total", Add(None, frames, frames), "input", "other")
        self.add("weights", Weights(frames, ag.Duration("1s")))
        self.add("blend", Blend(None, frames), "weights", "input", "other")
