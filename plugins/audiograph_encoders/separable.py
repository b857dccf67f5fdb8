import math

import attrs
import torch
from torch import Tensor, nn

import audiograph as ag
from audiograph_encoders.linear import MOST_WIDTH, require_frames


class SeparableStem(ag.Block):
    """Causal depthwise-separable convolutions over time and frequency, as in MobileNet, with ReLU and no norm.

    Each part `blockN` filters every channel on its own over 3 frames and 3 bands, and then mixes the channels.
    """

    @attrs.frozen
    class Config:
        opening: int = ag.option(16, "Channels of a full convolution, of stride 2, that comes first.", low=0, high=256)
        channels: tuple[int, ...] = ag.option((32, 64, 64), "One for each block.", low=1, high=MOST_WIDTH)
        time_strides: tuple[int, ...] = ag.option((1, 2), "By block; further blocks have 1.", low=1, high=3)
        band_strides: tuple[int, ...] = ag.option((2, 2, 2), "By block; further blocks have 1.", low=1, high=3)
        ranks: tuple[int, ...] = ag.option(
            (), "By block: mix through this few channels, to save time. 0 mixes directly.", low=0, high=MOST_WIDTH
        )
        silence: float = ag.option(0.0, "What `opening` reads outside the recording, such as `log(floor)`.")
        average: bool = ag.option(False, "End with the mean over the bands.")

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        require_frames(frames)
        if not 1 <= len(config.channels) <= 64:
            raise ag.OptionError("channels", "give from 1 to 64 blocks.")
        super().__init__(config, frames)
        if config.opening:
            self.add("opening", Opening(frames, config.opening, config.silence))
        ones, zeros = (1,) * len(config.channels), (0,) * len(config.channels)
        strides = zip(config.time_strides + ones, config.band_strides + ones, strict=False)
        blocks = zip(config.channels, strides, config.ranks + zeros, strict=False)
        for index, (channels, stride, rank) in enumerate(blocks, 1):
            self.add(f"block{index}", Separable(self.output, channels, stride, rank))
        if config.average:
            self.add("mean", BandMean(None, self.output, shape=self.output.shape[1:]))


class _Convolution(ag.Windowed):
    """Reads 3 frames and 3 bands, of which the last frame is the newest."""

    mixed_precision = True

    def __init__(self, frames: ag.Spec, channels: int, stride: tuple[int, int]) -> None:
        bands = frames.shape[0]
        super().__init__(
            None, frames, size=3, hop=stride[0], left=3 - stride[0], shape=(-(-bands // stride[1]), channels)
        )
        self.by_band = bands, frames.features // bands

    def convolved(self, conv: nn.Conv2d, frames: Tensor) -> Tensor:
        if frames.ndim != 4:  # a compiled step would keep even a reshape that changes nothing
            frames = frames.flatten(2).unflatten(2, self.by_band)
        # Both permutations are views: torch convolves channels-last memory as it lies.
        picture = frames.contiguous().permute(0, 3, 1, 2)
        if conv.groups > 1 and conv.stride != (1, 1) and torch.is_autocast_enabled("cpu"):
            with torch.autocast("cpu", enabled=False):  # oneDNN's bfloat16 gradient of this is ten times slower
                return self.convolved(conv, frames.float())
        return conv(picture).relu_().permute(0, 2, 3, 1)


class Opening(_Convolution):
    def __init__(self, frames: ag.Spec, channels: int, silence: float) -> None:
        super().__init__(frames, channels, (2, 2))
        self.silence = silence
        self.conv = _started(nn.Conv2d(self.by_band[1], channels, 3, 2, padding=(0, 1)), gain=0.5)

    def initial_state(self, batch: int) -> ag.State:
        return tuple(part + self.silence for part in super().initial_state(batch))

    def compute(self, frames: Tensor) -> Tensor:
        # From the top band down, strides skip the same bands as TensorFlow's do, so its weights fit.
        return self.convolved(self.conv, frames.flip(2))

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        return super().step(ag.Inputs((inputs.span.clear(inputs.frames, self.silence),), inputs.span), state)


class Separable(_Convolution):
    clears_itself = True

    def __init__(self, frames: ag.Spec, channels: int, stride: tuple[int, int], rank: int) -> None:
        super().__init__(frames, channels, stride)
        before = self.by_band[1]
        self.depthwise = _started(nn.Conv2d(before, before, 3, stride, padding=(0, 1), groups=before))
        self.narrow = _started(nn.Linear(before, rank, bias=False), gain=1) if rank else nn.Identity()
        self.pointwise = _started(nn.Linear(rank or before, channels))

    def compute(self, frames: Tensor) -> Tensor:
        filtered = self.convolved(self.depthwise, frames)
        if torch.compiler.is_exporting():
            return self.pointwise(self.narrow(filtered)).relu()
        if self.training or not frames.is_cpu:  # as rows, since a change in place to a view costs its gradient a copy
            return self.pointwise(self.narrow(filtered.flatten(0, 2))).relu_().unflatten(0, filtered.shape[:3])
        # oneDNN's convolutions of size 1 are twice as fast as MKL's products on some CPUs. On one thread, torch picks
        # oneDNN only for a dilated kernel, and dilating a single point changes nothing.
        picture = filtered.permute(0, 3, 1, 2)
        for layer in (self.narrow, self.pointwise):
            if isinstance(layer, nn.Linear):
                picture = nn.functional.conv2d(picture, layer.weight[:, :, None, None], layer.bias, dilation=2)
        return picture.relu_().permute(0, 2, 3, 1)


class BandMean(ag.Pointwise):
    def compute(self, frames: Tensor) -> Tensor:
        return frames.mean(2)


def _started[Layer: (nn.Conv2d, nn.Linear)](layer: Layer, gain: float = math.sqrt(2)) -> Layer:
    """With no norms, only the first weights keep the signal's size from layer to layer."""
    nn.init.normal_(layer.weight, std=gain / math.sqrt(layer.weight[0].numel()))
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer
