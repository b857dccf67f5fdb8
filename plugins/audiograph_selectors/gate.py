import attrs
from torch import Tensor

import audiograph as ag
from audiograph_encoders.linear import require_frames
from audiograph_selectors.change import recent_mean


class ChangeGate(ag.Block):
    """Drops frames while nothing changes. The nodes after it see only the kept frames, and hold their output.

    A change is a distance between the features of the last `smoothing` and of the last `memory`. The gate
    keeps everything in training, and can be added to a trained model.
    """

    transparent = True

    @attrs.frozen
    class Config:
        threshold: float = ag.option(0.7, "The root-mean-square distance that opens it; for log features.", low=0)
        smoothing: ag.Duration = ag.option(ag.Duration("50ms"), "The short average.")
        memory: ag.Duration = ag.option(ag.Duration("500ms"), "The long average.")
        hold: ag.Duration = ag.option(ag.Duration("2s"), "How long it stays open after a change, and at the start.")
        refresh: ag.Duration = ag.option(ag.Duration("1s"), "One step is kept this often, to follow slow drift.")

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        require_frames(frames)
        super().__init__(config, frames)
        self.add("short", recent_mean(frames, config.smoothing, "smoothing"))
        self.add("long", recent_mean(frames, config.memory, "memory"), "input")
        self.add("changed", Changed(config, self.output, shape=(1,)), "short", "long")
        self.add("recent", recent_mean(self.output, config.hold, "hold"))
        self.add("keep", Keep(config, self.output))
        self.add("gate", ag.Gate(None, frames), "input", "keep")


class Changed(ag.Pointwise):
    def compute(self, short: Tensor, long: Tensor) -> Tensor:
        return ((short - long).square().mean(2, keepdim=True) >= self.config.threshold**2).float()


class Keep(ag.Node):
    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        index = inputs.span.index[:, :, None]
        due = (index < self.input.frames(self.config.hold)) | (index % self.input.frames(self.config.refresh) == 0)
        return ((inputs.frames > 0) | due).float(), state
