import attrs
import torch
from torch import Tensor

import audiograph as ag


class Normalize(ag.Block):
    """Subtracts each feature's running mean, and divides by its running deviation.

    Until `memory` has passed, the statistics are plain averages of all the frames so far.
    """

    @attrs.frozen
    class Config:
        memory: ag.Duration = ag.option(ag.Duration("3s"), "The time constant of the statistics.")
        scale: bool = ag.option(True, "Also divide by the deviation.")
        floor: float = ag.option(0.01, "Added to the variance.", low=1e-12)

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        super().__init__(config, frames)
        self.add("centre", Centre(config, frames))
        if config.scale:
            self.add("scale", Scale(config, frames))


class Centre(ag.Recurrent):
    def update(self, frames: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        share = 1 / (index + 1).clamp(max=self.input.frames(self.config.memory))
        return 1 - share, share * frames

    def compute(self, frames: Tensor, memory: Tensor) -> Tensor:
        return frames - memory


class Scale(Centre):
    def update(self, frames: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        return super().update(frames * frames, index)

    def compute(self, frames: Tensor, memory: Tensor) -> Tensor:
        return frames * torch.rsqrt(memory + self.config.floor)


class BatchNorm(ag.Node):
    """Normalises each feature by its mean and deviation over the training data."""

    def __init__(self, config: object, frames: ag.Spec) -> None:
        super().__init__(config, frames)
        self.norm = ag.MaskedBatchNorm(frames.features)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        flat = inputs.frames.reshape(*inputs.frames.shape[:2], -1)
        return self.norm(flat, inputs.span).view_as(inputs.frames), state
