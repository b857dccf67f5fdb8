"""Joining branches, and bringing them to one frame rate."""

from functools import reduce
from typing import Literal

import attrs
import torch
from torch import Tensor

import audiograph as ag


class Concat(ag.Pointwise):
    """The features of all its inputs, side by side."""

    def __init__(self, config: object, first: ag.Spec, *others: ag.Spec) -> None:
        super().__init__(config, first, shape=(sum(spec.features for spec in (first, *others)),))

    def compute(self, *frames: Tensor) -> Tensor:
        return torch.cat([part.reshape(*part.shape[:2], -1) for part in frames], 2)


class Add(ag.Pointwise):
    """The sum of its inputs, which have one shape."""

    def __init__(self, config: object, first: ag.Spec, *others: ag.Spec) -> None:
        if any(other.shape != first.shape for other in others):
            shapes = " and ".join(str(list(spec.shape)) for spec in (first, *others))
            raise ag.OptionError("input", f"the shapes {shapes} differ. Use `concat`, or a `linear` node.")
        super().__init__(config, first)

    def compute(self, *frames: Tensor) -> Tensor:
        return reduce(torch.add, frames)


class Pool(ag.Windowed):
    """Lowers the frame rate: each frame is the mean or the maximum of the `hop` that starts at it."""

    @attrs.frozen
    class Config:
        hop: ag.Duration = ag.option(ag.Duration("2 frames"), "The time between output frames.")
        by: Literal["mean", "max"] = ag.option("mean", "How the frames are combined.")

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        hop = frames.frames(config.hop)
        super().__init__(config, frames, size=hop, hop=hop, left=0)

    def compute(self, frames: Tensor) -> Tensor:
        groups = frames.unflatten(1, (-1, self.hop))
        return groups.mean(2) if self.config.by == "mean" else groups.amax(2)


class Repeat(ag.Node):
    """Raises the frame rate by repeating each frame."""

    @attrs.frozen
    class Config:
        times: int = ag.option(2, "Output frames for each input frame.", low=1, high=1000)

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        super().__init__(config, frames, timing=ag.Timing(gives=config.times))

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        copies = inputs.frames.unsqueeze(2).expand(-1, -1, self.config.times, *self.input.shape)
        return copies.flatten(1, 2), state
