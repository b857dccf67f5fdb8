"""The nodes that read several channels together."""

import math
from typing import Literal

import attrs
import numpy as np
import torch
from torch import Tensor

import audiograph as ag
from audiograph_frontends.scales import band_range, require_audio
from audiograph_frontends.spectrum import MOST_FFT

_FLOOR = 1e-8  # of a bin's power: below the noise of 16-bit audio, and above that of float32's rounding
_MOST_WEIGHTS = 2**24


class Channel(ag.Pointwise):
    """One channel of its audio, or the mean of all, as mono audio."""

    takes_channels = True

    @attrs.frozen
    class Config:
        pick: int | Literal["mix"] = ag.option("mix", "A channel from 1, or `mix`.", low=1)

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        require_audio(audio)
        if config.pick != "mix" and config.pick > audio.channels:
            hint = "" if audio.shape else " Give the source `channel: all` and its number of `channels`."
            raise ag.OptionError("pick", f"there is no channel {config.pick}; its input has {audio.channels}.{hint}")
        super().__init__(config, audio)
        self.output = audio.with_(shape=(), channels=1)

    def compute(self, audio: Tensor) -> Tensor:
        if not self.input.shape:
            return audio
        return audio.mean(2) if self.config.pick == "mix" else audio[:, :, self.config.pick - 1]


class GccPhat(ag.Windowed):
    """For each pair of channels, a curve from -1 to 1 that peaks at the delay between them: `[lags, pairs]`.

    The lags run from `-max_delay` to `max_delay`. The pairs are 1 and 2, 1 and 3, and so on, and then 2 and 3. A
    positive lag means that the pair's second channel hears the sound later.
    """

    takes_channels = True
    least_channels = 2

    @attrs.frozen
    class Config:
        window: ag.Duration = ag.option(ag.Duration("32ms"), "The length of each frame's window.")
        hop: ag.Duration = ag.option(ag.Duration("10ms"), "The time between frames.")
        max_delay: ag.Duration = ag.option(ag.Duration("2ms"), "The longest lag. Sound goes 34 cm in 1 ms.")
        steps: int = ag.option(1, "Lags in each sample.", low=1, high=32)
        f_min: float = ag.option(0.0, "Lower frequencies are left out, in Hz.", low=0)
        f_max: float | None = ag.option(None, "Higher ones are left out. By default, half the sample rate.")

    taper: Tensor
    waves: Tensor

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        self.hears = low, high = band_range(audio, config.f_min, config.f_max)
        if audio.channels < self.least_channels:
            raise ag.OptionError("input", "it compares channels. Give the source `channel: all` and `channels`.")
        size, reach = audio.frames(config.window), audio.frames(config.max_delay) * config.steps
        if size > MOST_FFT:
            raise ag.OptionError("window", f"must have at most {MOST_FFT} samples.")
        if 2 * reach >= size * config.steps or 2 * reach * size > _MOST_WEIGHTS:
            raise ag.OptionError("max_delay", "it is too long for this `window`. It must be less than half of it.")
        pairs = math.comb(audio.channels, 2)
        super().__init__(config, audio, size=size, hop=audio.frames(config.hop), shape=(2 * reach + 1, pairs))
        self.output = self.output.with_(floor=None)
        cycles = np.fft.rfftfreq(size)
        used = (
            (cycles > 0) & (cycles < 0.5) & (cycles * audio.sample_rate >= low) & (cycles * audio.sample_rate <= high)
        )
        if not used.any():
            raise ag.OptionError("f_min", "no frequency of this `window` lies between `f_min` and `f_max`.")
        # The inverse transform, at these lags only.
        phases = 2 * np.pi * np.outer(cycles, np.arange(-reach, reach + 1) / config.steps)
        waves = np.stack([np.cos(phases), -np.sin(phases)], 1) * used[:, None, None] / used.sum()
        self.register_buffer("waves", torch.tensor(waves).float().flatten(0, 1), persistent=False)
        self.register_buffer("taper", torch.hann_window(size), persistent=False)
        self.rfft = ag.Rfft(size)

    def cap(self, batch: int) -> int:
        return max(4, 2**18 // (batch * self.size * self.output.shape[1]))

    def compute(self, frames: Tensor) -> Tensor:
        windows = frames.permute(2, 0, 1).contiguous().unfold(2, self.size, self.hop)
        spectra = self.rfft(windows * self.taper)
        real, imaginary = spectra.unbind(-1)
        scale = (torch.addcmul(real * real, imaginary, imaginary) + _FLOOR).rsqrt()
        curves = [cross.flatten(3) @ self.waves for cross in _cross_spectra(real * scale, imaginary * scale)]
        return torch.cat(curves).permute(1, 2, 3, 0).contiguous()


def _cross_spectra(real: Tensor, imaginary: Tensor) -> list[Tensor]:
    """For each channel along the first axis, the later ones times its conjugate, as `[..., 2]`."""
    firsts = range(len(real) - 1)
    if not torch.compiler.is_exporting():
        spectra = torch.complex(real, imaginary)
        return [torch.view_as_real(spectra[n + 1 :] * spectra[n].conj()) for n in firsts]
    parts = ((real[n], imaginary[n], real[n + 1 :], imaginary[n + 1 :]) for n in firsts)
    return [torch.stack([c * a + d * b, d * a - c * b], -1) for a, b, c, d in parts]
