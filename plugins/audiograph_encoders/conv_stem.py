from typing import Literal

import attrs
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

import audiograph as ag
from audiograph_encoders.linear import MOST_WIDTH, require_frames


class ConvStem(ag.Block):
    """Causal 3x3 convolutions over time and frequency, each with batch norm and ReLU."""

    @attrs.frozen
    class Config:
        channels: tuple[int, ...] = ag.option((16, 32, 64, 64), "One for each layer.", low=1, high=MOST_WIDTH)
        time_strides: tuple[int, ...] = ag.option((1, 2, 2), "By layer; further layers have 1.", low=1, high=3)
        band_strides: tuple[int, ...] = ag.option((2, 2, 2), "By layer; further layers have 1.", low=1, high=3)
        pooling: Literal["skip", "max"] = ag.option("skip", "A stride skips positions, or keeps their maximum.")
        residuals: tuple[int, ...] = ag.option((), "By layer: residual convolutions that follow it.", low=0, high=4)
        contrast: ag.Duration | None = ag.option(None, "Also reads each band less its mean over this time.")

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        require_frames(frames)
        if not 1 <= len(config.channels) <= 64:
            raise ag.OptionError("channels", "give from 1 to 64 layers.")
        super().__init__(config, frames)
        if config.contrast is not None:
            self.add("contrast", Contrast(frames, frames.frames(config.contrast)))
        self.add("norm", InputNorm(self.output))
        ones, zeros = (1,) * len(config.channels), (0,) * len(config.channels)
        strides = zip(config.time_strides + ones, config.band_strides + ones, strict=False)
        layers = zip(config.channels, strides, config.residuals + zeros, strict=False)
        for index, (channels, stride, residuals) in enumerate(layers, 1):
            self.add(f"layer{index}", Conv(self.output, channels, stride, pooled=config.pooling == "max"))
            for number in range(1, residuals + 1):
                self.add(f"residual{index}_{number}", Conv(self.output, channels, (1, 1), residual=True))


def _by_band(frames: ag.Spec) -> tuple[int, int]:
    return frames.shape[0], frames.features // frames.shape[0]


class Contrast(ag.RecentMean):
    """Adds channels that show change, whatever the level and the microphone's colour."""

    def __init__(self, frames: ag.Spec, size: int) -> None:
        super().__init__(frames, size)
        bands, channels = _by_band(frames)
        self.output = self.output.shaped((bands, 2 * channels))

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        means, state = super().step(inputs, state)
        frames = inputs.frames.flatten(2)
        both = torch.stack([frames, frames - means], 3)
        return both.flatten(2).unflatten(2, self.output.shape), state


class InputNorm(ag.Node):
    """Gives every frontend's features the same range, as `[bands, channels]`."""

    def __init__(self, frames: ag.Spec) -> None:
        super().__init__(None, frames, shape=_by_band(frames))
        self.norm = ag.MaskedBatchNorm(frames.features)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        return self.norm(inputs.frames.flatten(2), inputs.span).unflatten(2, self.output.shape), state


class Conv(ag.Windowed):
    mixed_precision = clears_itself = True

    def __init__(
        self, frames: ag.Spec, channels: int, stride: tuple[int, int], pooled: bool = False, residual: bool = False
    ) -> None:
        (bands, before), hop = frames.shape, stride[0]
        size = 2 + hop if pooled else 3
        super().__init__(None, frames, size=size, hop=hop, left=size - hop, shape=(-(-bands // stride[1]), channels))
        self.pool, self.residual = stride if pooled else (1, 1), residual
        self.conv = nn.Conv2d(before, channels, 3, 1 if pooled else stride, padding=(0, 1), bias=False)
        self.norm = ag.MaskedBatchNorm(channels)

    def compute(self, frames: Tensor) -> Tensor:
        # Both permutations are views: torch convolves channels-last memory as it lies.
        picture = self.conv(frames.contiguous().permute(0, 3, 1, 2))
        if self.pool != (1, 1):
            picture = max_pool2d(picture, self.pool, ceil_mode=bool(self.input.shape[0] % self.pool[1]))
        return picture.permute(0, 2, 3, 1)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        values, state = super().step(inputs, state)
        values = self.norm(values, self.output_span(inputs.span))
        return (values + inputs.frames if self.residual else values).relu(), state
