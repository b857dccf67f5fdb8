import math

import attrs
import numpy as np
import torch
from torch import Tensor

import audiograph as ag


class Deltas(ag.Windowed):
    """Each frame's features, followed by their derivatives: `librosa.feature.delta(..., mode="constant")`."""

    @attrs.frozen
    class Config:
        width: int = ag.option(9, "Frames in each fit; odd.", low=3, high=255)
        order: int = ag.option(2, "The highest derivative.", low=1, high=2)

    weights: Tensor

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        if config.width % 2 == 0:
            raise ag.OptionError("width", f"must be odd, not {config.width}.")
        super().__init__(config, frames, size=config.width, shape=(frames.features * (config.order + 1),))
        time = np.arange(config.width) - config.width // 2
        # Derivative n comes from the leading term of the best polynomial of degree n.
        fits = [np.linalg.pinv(np.vander(time, n + 1))[0] * math.factorial(n) for n in range(1, config.order + 1)]
        self.register_buffer("weights", torch.tensor(np.stack([time == 0, *fits], 1)).float(), persistent=False)

    def compute(self, frames: Tensor) -> Tensor:
        windows = self.windows(frames.reshape(*frames.shape[:2], -1))
        return (windows @ self.weights).transpose(2, 3).flatten(2)
