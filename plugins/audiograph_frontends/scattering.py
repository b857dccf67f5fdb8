import math

import attrs
import numpy as np
import torch
from torch import Tensor, nn

import audiograph as ag
from audiograph_frontends.bank import HALF_HEIGHT, Bank, Filters, Smoothing
from audiograph_frontends.cascade import Cascade, Filtering, Pooling
from audiograph_frontends.compression import Compression, add_compression
from audiograph_frontends.scales import Array, band_range

_FLOOR = 1e-5
_STRIDE = 0.7  # in sigmas: a modulus varies faster than an energy
_STRETCH = 1.25
_RATE_WIDTH = 0.7  # of a second-order wavelet's centre: one wavelet an octave


class Scattering(ag.Block):
    """Two-order wavelet scattering: `|x * psi1| * phi`, and then `||x * psi1| * psi2| * phi`.

    The wavelets are Morlet's, and `phi` is a Gaussian with a sigma of `2 ** (j - 1)` samples. The first-order
    bands come first, from the lowest; then, band by band, the modulation rates, from the slowest.
    """

    @attrs.frozen
    class Config:
        j: int = ag.option(10, "The slowest modulation has a period of `2 ** j` samples.", low=4, high=16)
        q: int = ag.option(8, "First-order wavelets in an octave.", low=1, high=32)
        order: int = ag.option(2, "1 leaves out the modulations.", low=1, high=2)
        hop: ag.Duration = ag.option(ag.Duration("10ms"), "The time between frames.")
        f_min: float = ag.option(0.0, "No band's centre is lower, in Hz.", low=0)
        f_max: float | None = ag.option(None, "Where the top band ends. By default, half the sample rate.")
        learnable: bool = ag.option(False, "Train the wavelets' centres and widths, and the pooling.")
        compression: Compression = ag.option("log", "Applied to the pooled moduli.")

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        super().__init__(config, audio)
        hop, rate, sigma = audio.frames(config.hop), audio.sample_rate, 2 ** (config.j - 1)
        if sigma > 256 * hop:
            raise ag.OptionError("j", f"2 ** {config.j} samples is over 512 hops. Lower it, or use a longer `hop`.")
        self.hears = low, high = band_range(audio, config.f_min, config.f_max)
        centres, widths = _wavelets(low, high, config.q, HALF_HEIGHT * rate / (2 * math.pi * sigma))
        stretch = _STRETCH if config.learnable else 1.0
        filters = Filters(centres, widths, rate, stretch, config.learnable)
        # A band gets the modulation rates that fit in its width. Bands with the same rates run together.
        slowest = rate / 2**config.j
        groups = np.floor(np.log2(widths / slowest) + 1 + 1e-9).astype(int)
        points = [_points(filters.sigmas[groups == group].min(), sigma, hop, stretch) for group in groups]
        bank = Bank(filters, points, hop, hop, together=groups.tolist(), zero_mean=True)
        stages: list[ag.Windowed] = [Filtering(audio, bank, _modulus)]
        owners, times, self.paths = bank.owners, bank.times, [(centre, 0.0) for centre in centres.tolist()]
        if config.order == 2 and groups.max() > 0:
            second = Modulations(stages[0].output, bank, groups, slowest, sigma, config.learnable)
            stages.append(second)
            owners, times = second.owners, second.times
            self.paths += [(c, slowest * 2**n) for c, count in zip(centres, groups, strict=True) for n in range(count)]
        smoothing = Smoothing(owners, times, hop, sigma, rate, stretch, config.learnable)
        moduli = Cascade(*stages, Pooling(stages[-1].output, smoothing))
        moduli.output = moduli.output.with_(floor=_FLOOR)
        self.add("moduli", moduli)
        add_compression(self, config.compression)


def _wavelets(low: float, high: float, q: int, narrowest: float) -> tuple[Array, Array]:
    """Centres and widths. Neighbours cross at half height: constant Q at the top, evenly spaced below."""
    edges = [high]
    while (width := max(edges[-1] * (1 - 2 ** (-1 / q)), narrowest)) <= edges[-1] - max(low, narrowest) + width / 2:
        edges.append(edges[-1] - width)
    if len(edges) < 2:
        raise ag.OptionError("f_min", "no wavelet fits between `f_min` and `f_max`.")
    rising = np.array(edges[::-1])
    return (rising[1:] + rising[:-1]) / 2, np.diff(rising)


def _points(sigma: float, pooling: float, hop: int, stretch: float) -> int:
    return math.ceil(hop * stretch * max(1 / (_STRIDE * sigma), 1 / pooling))


def _modulus(power: Tensor) -> Tensor:
    return (power + 1e-20).sqrt() - 1e-10  # zero in silence, with a finite slope


class Modulations(ag.Windowed):
    """Passes the first-order columns on, and adds the second-order ones."""

    def __init__(
        self, columns: ag.Spec, first: Bank, groups: np.ndarray, slowest: float, pooling: int, learnable: bool
    ) -> None:
        banks, self._reads = [], []
        owners, times, hop, stretch = [first.owners], [first.times], first.inputs, first.filters.stretch
        for count in np.unique(groups[groups > 0]).tolist():
            rates, bands = slowest * 2.0 ** np.arange(count), int((groups == count).sum())
            own = np.flatnonzero(groups[first.owners] == count)
            filters = Filters(rates, _RATE_WIDTH * rates, columns.sample_rate, stretch, learnable)
            points = [_points(sigma, pooling, hop, stretch) for sigma in filters.sigmas]
            # One convolution for all the rates is faster than a narrow one for each.
            bank = Bank(
                filters, points, hop, len(own) // bands, first.times[own[0]], together=[0] * count, zero_mean=True
            )
            banks.append(bank)
            self._reads.append((int(own[0]), bands, bank))
            owners.append((owners[-1].max() + 1 + count * np.arange(bands)[:, None] + bank.owners).ravel())
            times.append(np.tile(bank.times, bands))
        self.owners, self.times = np.concatenate(owners), np.concatenate(times)
        before, after = banks[0].before, banks[0].after
        super().__init__(None, columns, size=before + 1 + after, left=before, shape=(len(self.owners),))
        self.banks = nn.ModuleList(banks)

    def compute(self, frames: Tensor) -> Tensor:
        columns = [frames[:, self.left : self.left + 1 - self.size or None]]
        for start, bands, bank in self._reads:
            cells = frames[:, self.left - bank.before : self.left + 1 + bank.after - self.size or None]
            cells = cells[:, :, start : start + bands * bank.inputs].unflatten(2, (bands, -1))
            moduli = _modulus(bank(cells.transpose(1, 2).flatten(0, 1)))
            columns.append(moduli.unflatten(0, (-1, bands)).transpose(1, 2).flatten(2))
        return torch.cat(columns, 2)
