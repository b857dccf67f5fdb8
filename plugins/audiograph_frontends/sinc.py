from typing import Literal

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, pad

import audiograph as ag
from audiograph_frontends.bank import Derived
from audiograph_frontends.compression import Compression, add_compression
from audiograph_frontends.gabor import FLOOR
from audiograph_frontends.scales import band_range, spaced

_NARROWEST = 50  # Hz, as in SincNet
_MOST_TAPS = 4097
_MOST_VALUES = 2**22  # of all bands in a hop
_CACHED_VALUES = 2**19


class Sinc(ag.Block):
    """SincNet's learnable band-pass filters, and the energy of each one's output in every hop.

    A filter is the difference of two sinc functions under a Hamming window, and learns only its two cutoffs.
    """

    @attrs.frozen
    class Config:
        bands: int = ag.option(80, "Filters.", low=1, high=1024)
        window: ag.Duration = ag.option(ag.Duration("251 samples"), "The filters' length. An even one gains a sample.")
        hop: ag.Duration = ag.option(ag.Duration("10ms"), "The time between frames.")
        f_min: float = ag.option(50.0, "Where the mel scale of the first cutoffs starts, in Hz.", low=0)
        f_max: float | None = ag.option(None, "Where it ends. By default, 0.49 of the sample rate.")
        pooling: Literal["mean", "max"] = ag.option("mean", "How the squared samples of a hop are combined.")
        learnable: bool = ag.option(True, "Train the cutoffs.", retrain=False)
        compression: Compression = ag.option("log", "Applied to the pooled energies.")

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        super().__init__(config, audio)
        self.hears = band_range(audio, config.f_min, config.f_max, share=0.49)
        self.add("energy", BandEnergies(audio, BandPasses(config, audio, self.hears)))
        add_compression(self, config.compression)


class BandPasses(Derived):
    """Maps `[batch, reach + n * hop + reach]` to the energies `[batch, n, bands]`."""

    times: Tensor
    taper: Tensor

    def __init__(self, config: Sinc.Config, audio: ag.Spec, hears: tuple[float, float]) -> None:
        super().__init__()
        edges = spaced("htk", *hears, config.bands + 1)
        reach, hop = audio.frames(config.window) // 2, audio.frames(config.hop)
        if not 1 <= reach <= _MOST_TAPS // 2:
            raise ag.OptionError("window", f"must have from 3 to {_MOST_TAPS} samples.")
        if config.bands * hop > _MOST_VALUES:
            raise ag.OptionError("hop", f"`bands` times its samples may be at most {_MOST_VALUES:,}.")
        self.reach, self.hop, self.sample_rate, self.pooling = reach, hop, audio.sample_rate, config.pooling
        self.segment = 1 << (8 * reach + hop).bit_length()
        # In kilohertz, one learning rate suits the filters and the network.
        self.low = nn.Parameter(torch.tensor(edges[:-1] / 1000).float(), config.learnable)
        self.width = nn.Parameter(torch.tensor(np.diff(edges) / 1000).float(), config.learnable)
        self.keep(times=np.arange(-reach, reach + 1) / self.sample_rate, taper=np.hamming(2 * reach + 1))
        self.start = self.centres_and_widths()

    def cutoffs(self) -> tuple[Tensor, Tensor]:
        """In Hz."""
        low = (1000 * self.low.double().abs()).clamp(max=self.sample_rate / 2 - _NARROWEST)
        return low, (low + _NARROWEST + 1000 * self.width.double().abs()).clamp(max=self.sample_rate / 2)

    def centres_and_widths(self) -> tuple[list[float], list[float]]:
        low, high = self.cutoffs()
        return ((low + high) / 2).tolist(), (high - low).tolist()

    def learned_filters(self) -> ag.LearnedFilters:
        return ag.LearnedFilters(*self.start, *self.centres_and_widths())

    def _make(self) -> list[Tensor]:
        low, high = (2 * each[:, None] for each in self.cutoffs())
        ideal = (high * torch.sinc(high * self.times) - low * torch.sinc(low * self.times)) / self.sample_rate
        kernel = (ideal * self.taper).float()
        return [kernel, torch.fft.rfft(kernel, self.segment)]

    def forward(self, samples: Tensor) -> Tensor:
        kernel, response = self.kernels(self._make)
        if torch.compiler.is_exporting():
            return self._pooled(conv1d(samples[:, None], kernel[:, None])).transpose(1, 2)
        # Overlap-save, which is five times as fast. The first samples of each segment wrap around, and are dropped.
        wrapped = 2 * self.reach
        hops, stride = (samples.shape[1] - wrapped) // self.hop, (self.segment - wrapped) // self.hop * self.hop
        segments = pad(samples, (0, self.segment - wrapped - self.hop)).unfold(1, self.segment, stride)
        spectra = torch.fft.rfft(segments).flatten(0, 1)[:, None]
        together = max(1, _CACHED_VALUES // (len(kernel) * self.segment)) if samples.is_cpu else len(spectra)
        filtered = (torch.fft.irfft(each * response) for each in spectra.split(together))
        energies = torch.cat([self._pooled(each[..., wrapped : wrapped + stride]) for each in filtered])
        return energies.transpose(1, 2).reshape(len(samples), -1, len(kernel))[:, :hops]

    def _pooled(self, filtered: Tensor) -> Tensor:
        hops = filtered.unflatten(2, (-1, self.hop))
        if self.pooling == "max":
            return hops.square().amax(3)
        return torch.linalg.vector_norm(hops, dim=3).square() / self.hop


class BandEnergies(ag.Windowed):
    def __init__(self, audio: ag.Spec, filters: BandPasses) -> None:
        centres, _ = filters.start
        super().__init__(None, audio, size=filters.hop + 2 * filters.reach, hop=filters.hop, shape=(len(centres),))
        self.output = self.output.with_(hertz=tuple(centres), floor=FLOOR)
        self.filters = filters

    def compute(self, frames: Tensor) -> Tensor:
        return self.filters(frames)

    def learned_filters(self) -> ag.LearnedFilters:
        return self.filters.learned_filters()
