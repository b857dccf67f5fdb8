"""Causal residual convolutions over time: Song's encoder, and its baselines."""

import math
from typing import Literal

import attrs
import torch
from torch import Tensor, nn

import audiograph as ag
from audiograph_encoders.linear import MOST_WIDTH, Linear, require_frames
from audiograph_encoders.weighting import Selection

_GAUSSIAN_TAPS = 7


@attrs.frozen
class Layers:
    blocks: int = ag.option(6, "Residual blocks, of two convolutions each.", low=1, high=64)
    width: int = ag.option(128, "Features in and between the blocks.", low=1, high=MOST_WIDTH)
    strides: tuple[int, ...] = ag.option((2, 1, 2), "In time, by block; further blocks have 1.", low=1, high=3)
    dilations: tuple[int, ...] = ag.option((), "By block; further blocks have 1.", low=1, high=64)
    shortcut: Literal["identity", "gaussian"] = ag.option("identity", "`gaussian` is a learnable low-pass filter.")


class ResNet(ag.Block):
    """Causal 1-D residual blocks. With `dilations` and Gaussian shortcuts, this is Song's convolutional stack."""

    Config = Layers
    selective = False

    def __init__(self, config: Layers, frames: ag.Spec) -> None:
        require_frames(frames)
        super().__init__(config, frames)
        self.add("embed", Linear(Linear.Config(config.width), frames))
        ones = (1,) * config.blocks
        for index, stride, dilation in zip(
            range(config.blocks), config.strides + ones, config.dilations + ones, strict=False
        ):
            self.add(f"block{index + 1}", Residual(self.output, stride, dilation, config.shortcut, self.selective))


class SkNet(ResNet):
    """A `resnet` whose blocks choose, feature by feature, between a narrow and a wide kernel."""

    selective = True


class Residual(ag.Block):
    def __init__(self, frames: ag.Spec, stride: int, dilation: int, shortcut: str, selective: bool) -> None:
        super().__init__(None, frames)
        self.add("shortcut", (GaussianShortcut if shortcut == "gaussian" else Shortcut)(frames, stride))
        self.add("first", Conv(frames, stride, dilation), "input")
        self.add("second", Conv(self.output, 1, dilation, rectify=False))
        if selective:
            self.add("wide", Conv(self.output, 1, 2 * dilation, rectify=False), "first")
            self.add("selection", Selection(self.output), "second", "wide")
        self.add("sum", Sum(None, self.output), self.last, "shortcut")


class Conv(ag.Windowed):
    mixed_precision = True

    def __init__(self, frames: ag.Spec, stride: int, dilation: int, rectify: bool = True) -> None:
        size = 2 * dilation + 1
        super().__init__(None, frames, size=size, hop=stride, left=size - stride)
        self.conv = nn.Conv2d(frames.features, frames.features, (1, 3), (1, stride), dilation=(1, dilation), bias=False)
        self.norm, self.rectify = ag.MaskedBatchNorm(frames.features), rectify

    def compute(self, frames: Tensor) -> Tensor:
        return self.conv(frames[:, None].permute(0, 3, 1, 2))[:, :, 0].transpose(1, 2)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        values, state = super().step(inputs, state)
        values = self.norm(values, self.output_span(inputs.span))
        return values.relu() if self.rectify else values, state


class Shortcut(ag.Windowed):
    mixed_precision = True

    def __init__(self, frames: ag.Spec, stride: int) -> None:
        super().__init__(None, frames, size=stride, hop=stride, left=0)

    def compute(self, frames: Tensor) -> Tensor:
        return frames[:, :: self.hop]


class GaussianShortcut(ag.Windowed):
    """The past half of a Gaussian, of unit sum, with a learnable sigma for each feature."""

    def __init__(self, frames: ag.Spec, stride: int) -> None:
        super().__init__(None, frames, size=_GAUSSIAN_TAPS, hop=stride, left=_GAUSSIAN_TAPS - stride)
        self.log_sigma = nn.Parameter(torch.full((frames.features,), math.log(0.6 * stride)))

    def compute(self, frames: Tensor) -> Tensor:
        age = torch.arange(self.size - 1, -1, -1, device=frames.device)
        kernel = (-0.5 * (age / self.log_sigma.exp()[:, None]).clamp(max=8) ** 2).softmax(1)[:, None, None]
        picture = frames[:, None].permute(0, 3, 1, 2)
        return nn.functional.conv2d(picture, kernel, stride=(1, self.hop), groups=len(kernel))[:, :, 0].transpose(1, 2)


class Sum(ag.Pointwise):
    mixed_precision = True

    def compute(self, branch: Tensor, shortcut: Tensor) -> Tensor:
        return (branch + shortcut).relu()
