import attrs
from torch import Tensor, nn

import audiograph as ag
from audiograph_encoders.linear import MOST_WIDTH, require_frames


class ConvStem(ag.Block):
    """Causal 3x3 convolutions over time and frequency, each with batch norm and ReLU."""

    @attrs.frozen
    class Config:
        channels: tuple[int, ...] = ag.option((16, 32, 64, 64), "One for each layer.", low=1, high=MOST_WIDTH)
        time_strides: tuple[int, ...] = ag.option((1, 2, 2), "By layer; further layers have 1.", low=1, high=3)
        band_strides: tuple[int, ...] = ag.option((2, 2, 2), "By layer; further layers have 1.", low=1, high=3)

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        require_frames(frames)
        if not 1 <= len(config.channels) <= 64:
            raise ag.OptionError("channels", "give from 1 to 64 layers.")
        super().__init__(config, frames)
        self.add("norm", InputNorm(frames))
        ones = (1,) * len(config.channels)
        layers = zip(config.channels, config.time_strides + ones, config.band_strides + ones, strict=False)
        for index, (channels, time_stride, band_stride) in enumerate(layers, 1):
            self.add(f"layer{index}", Conv(self.output, channels, time_stride, band_stride))


class InputNorm(ag.Node):
    """Gives every frontend's features the same range, as `[bands, channels]`."""

    def __init__(self, frames: ag.Spec) -> None:
        super().__init__(None, frames, shape=(frames.shape[0], frames.features // frames.shape[0]))
        self.norm = ag.MaskedBatchNorm(frames.features)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        return self.norm(inputs.frames.flatten(2), inputs.span).unflatten(2, self.output.shape), state


class Conv(ag.Windowed):
    def __init__(self, frames: ag.Spec, channels: int, time_stride: int, band_stride: int) -> None:
        bands, before = frames.shape
        shape = (-(-bands // band_stride), channels)
        super().__init__(None, frames, size=3, hop=time_stride, left=3 - time_stride, shape=shape)
        self.conv = nn.Conv2d(before, channels, 3, (time_stride, band_stride), padding=(0, 1), bias=False)
        self.norm = ag.MaskedBatchNorm(channels)

    def compute(self, frames: Tensor) -> Tensor:
        # Both permutations are views: torch convolves channels-last memory as it lies.
        return self.conv(frames.contiguous().permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        values, state = super().step(inputs, state)
        return self.norm(values, self.output_span(inputs.span)).relu(), state
