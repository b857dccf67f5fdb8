import attrs
from torch import Tensor, nn

import audiograph as ag

MOST_WIDTH = 4096


def require_frames(spec: ag.Spec) -> None:
    if spec.is_audio:
        raise ag.OptionError("input", "it reads frames, not audio. Put a frontend such as `log_mel` before it.")


class Linear(ag.Pointwise):
    """A learned projection of each frame."""

    mixed_precision = True

    @attrs.frozen
    class Config:
        width: int = ag.option(192, "Output features.", low=1, high=2**16)

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        require_frames(frames)
        super().__init__(config, frames, shape=(config.width,))
        self.linear = nn.Linear(frames.features, config.width)

    def compute(self, frames: Tensor) -> Tensor:
        return self.linear(frames.flatten(2))
