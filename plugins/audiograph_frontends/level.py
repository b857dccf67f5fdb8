"""Sound levels in decibels."""

import math
from typing import Literal

import attrs
import torch
from torch import Tensor

import audiograph as ag
from audiograph_frontends.filters import Filter
from audiograph_frontends.scales import require_audio

_SILENCE = 1e-14  # -140 dB, which is what digital silence reads


class Level(ag.Block):
    """The sound level in dB. A frame's level is that of the `window` that ends where the frame's `hop` does.

    Without a `calibration`, 0 dB is an RMS of 1, so a sine at full scale reads -3 dB.
    """

    @attrs.frozen
    class Config:
        weighting: Literal["A", "C", "Z"] = ag.option("A", "The frequency weighting of IEC 61672. Z is flat.")
        window: ag.Duration = ag.option(ag.Duration("1s"), "The time over which the energy is averaged.")
        hop: ag.Duration | None = ag.option(None, "The time between levels. By default, `window`.")
        averaging: Literal["mean", "exponential"] = ag.option(
            "mean", "`mean` gives Leq. `exponential` takes `window` as a time constant: 125ms is Fast, and 1s is Slow."
        )
        calibration: float = ag.option(0.0, "Added to every level, in dB.", low=-300, high=300)

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        require_audio(audio)
        super().__init__(config, audio)
        window, hop = audio.frames(config.window), audio.frames(config.hop or config.window)
        if config.weighting != "Z":
            kind: Literal["a_weighting", "c_weighting"] = "a_weighting" if config.weighting == "A" else "c_weighting"
            self.add("weighted", Filter(Filter.Config(kind), audio))
        if config.averaging == "exponential":
            self.add("energy", Energy(audio, hop, math.exp(-1 / window)))
            self.add("sum", FadingSum(self.output, math.exp(-hop / window)))
        else:
            hops = round(window / hop)
            if not hops or abs(window - hops * hop) > hops:  # each may have been rounded to whole samples
                raise ag.OptionError("hop", f"the `window` of {config.window} must be a whole number of hops.")
            self.add("energy", Energy(audio, hop, 1.0))
            self.add("sum", TrailingSum(None, self.output, size=hops, left=hops - 1))
        label = f"L{config.weighting}{'eq' if config.averaging == 'mean' else ''}"
        self.add("decibels", Decibels(config, self.output, label))


class Energy(ag.Node):
    """Each hop's sum of squares, and its number of real samples, so that no silence is averaged in at the edges."""

    weights: Tensor

    def __init__(self, audio: ag.Spec, hop: int, fading: float) -> None:
        super().__init__(None, audio, shape=(2,), timing=ag.Timing(takes=hop))
        ages = torch.arange(hop - 1, -1, -1, dtype=torch.float64)
        self.register_buffer("weights", fading**ages, persistent=False)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        both = inputs.frames.double().square(), inputs.valid.double()
        sums = [each.unflatten(1, (-1, self.timing.takes)) @ self.weights[:, None] for each in both]
        return torch.cat(sums, 2).float(), state


class TrailingSum(ag.Windowed):
    def compute(self, frames: Tensor) -> Tensor:
        return self.windows(frames).sum(3)


class FadingSum(ag.Recurrent):
    def __init__(self, frames: ag.Spec, fading: float) -> None:
        super().__init__(None, frames)
        self.fading = fading

    def update(self, frames: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        return torch.full_like(index, self.fading), frames

    def compute(self, frames: Tensor, memory: Tensor) -> Tensor:
        return memory


class Decibels(ag.Pointwise):
    def __init__(self, config: Level.Config, sums: ag.Spec, label: str) -> None:
        super().__init__(config, sums, shape=(1,))
        self.output = self.output.with_(labels=(label,), unit="dB", floor=None)

    def compute(self, sums: Tensor) -> Tensor:
        energy, samples = sums.split(1, 2)
        return 10 * (energy / samples.clamp(min=1e-18) + _SILENCE).log10() + self.config.calibration
