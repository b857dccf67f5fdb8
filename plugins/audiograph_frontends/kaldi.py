import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

import audiograph as ag
from audiograph_frontends.scales import band_range, on_scale, spaced, triangles
from audiograph_frontends.spectrum import MOST_FFT

_FLOOR = float(np.finfo(np.float32).eps)
# In float32, as torchaudio's are: beside a loud band, their rounding shows in the quietest ones.
_TAPERS: dict[str, Callable[[int], Tensor]] = {
    "povey": lambda size: torch.hann_window(size, periodic=False) ** 0.85,
    "hann": partial(torch.hann_window, periodic=False),
    "hamming": partial(torch.hamming_window, periodic=False),
    "blackman": partial(torch.blackman_window, periodic=False),
    "boxcar": torch.ones,
}


class KaldiFbank(ag.Windowed):
    """Kaldi's log-mel features: `torchaudio.compliance.kaldi.fbank(...)`, frame for frame, and with its defaults.

    A frame's time is that of its first sample, and only whole windows give frames.
    """

    @attrs.frozen
    class Config:
        bands: int = ag.option(23, "Mel bands.", low=4, high=256)
        window: ag.Duration = ag.option(ag.Duration("25ms"), "The length of each frame's window.")
        hop: ag.Duration = ag.option(ag.Duration("10ms"), "The time between frames.")
        f_min: float = ag.option(20.0, "The lowest band's lower edge, in Hz.", low=0)
        f_max: float | None = ag.option(None, "The highest band's upper edge. By default, half the sample rate.")
        taper: Literal["povey", "hann", "hamming", "blackman", "boxcar"] = ag.option("povey", "The window's shape.")
        preemphasis: float = ag.option(0.97, "The share of each sample that is taken from the next.", low=0, high=1)
        remove_dc: bool = ag.option(True, "Subtract each frame's mean.")
        gain: float = ag.option(1.0, "Multiplies the samples. Kaldi itself reads them times 32768.", low=0, high=2**31)

    taper: Tensor
    weights: Tensor

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        self.hears = band_range(audio, config.f_min, config.f_max)
        edges = spaced("htk", *self.hears, config.bands + 2)
        size, hop = _whole_samples(config.window, audio), _whole_samples(config.hop, audio)
        if not 2 <= size <= MOST_FFT:
            raise ag.OptionError("window", f"must have from 2 to {MOST_FFT} samples, not {size}.")
        super().__init__(config, audio, size=size, hop=hop, left=0, shape=(config.bands,))
        self.output = self.output.with_(hertz=tuple(edges[1:-1].tolist()), floor=None)
        self.rfft = ag.Rfft(1 << (size - 1).bit_length())
        bins = on_scale("htk", np.fft.rfftfreq(self.rfft.size, 1 / audio.sample_rate))
        # Repeated for the real and imaginary parts, the product also sums their squares.
        weights = triangles(bins, on_scale("htk", edges)).repeat(2, 0)
        self.register_buffer("weights", torch.tensor(weights).float(), persistent=False)
        self.register_buffer("taper", config.gain * _TAPERS[config.taper](size), persistent=False)

    def length(self, frames: ag.Count) -> ag.Count:
        whole = (frames - self.size + self.hop) * (frames >= self.size)
        return whole // self.hop

    def cap(self, batch: int) -> int:
        return max(4, 2**17 // (batch * self.size))

    def compute(self, frames: Tensor) -> Tensor:
        windows = self.windows(frames)
        if self.config.remove_dc:
            windows = windows - windows.mean(2, keepdim=True)
        previous = torch.cat([windows[..., :1], windows[..., :-1]], 2)
        tapered = (windows - previous.mul_(self.config.preemphasis)).mul_(self.taper)
        parts = self.rfft(pad(tapered, (0, self.rfft.size - self.size))).flatten(2)
        return (parts.square() @ self.weights).clamp(min=_FLOOR).log()


def _whole_samples(duration: ag.Duration, audio: ag.Spec) -> int:
    """Kaldi rounds down."""
    return max(1, math.floor(duration.amount * (audio.rate if duration.unit == "s" else 1)))
