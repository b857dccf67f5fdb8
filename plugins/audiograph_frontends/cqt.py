import math

import attrs
import numpy as np
import torch
from torch import Tensor, nn

import audiograph as ag
from audiograph_frontends.bank import over_cells
from audiograph_frontends.compression import Compression, add_compression
from audiograph_frontends.scales import Array, require_audio

_GROUP = 16  # bands that are computed together
_ERROR = 1e-5  # the share of a group's largest singular value below which the others are dropped
_MOST_WEIGHTS = 2**25


class Cqt(ag.Block):
    """The constant-Q transform, whose bands are musical intervals apart: `abs(librosa.cqt(...)) ** 2`, compressed.

    Live, it waits for half of the lowest band's filter, which is 0.27 s by default.
    """

    @attrs.frozen
    class Config:
        bands: int = ag.option(84, "Bands in all.", low=1, high=1024)
        bands_per_octave: int = ag.option(12, "12 gives semitones.", low=1, high=120)
        f_min: float = ag.option(32.703196, "The lowest band's centre, in Hz. The default is the note C1.", low=1)
        hop: ag.Duration = ag.option(ag.Duration("10ms"), "The time between frames.")
        compression: Compression = ag.option("log", "Applied to the energies.")

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        require_audio(audio)
        super().__init__(config, audio)
        self.add("energy", ConstantQ(config, audio))
        add_compression(self, config.compression)


class ConstantQ(ag.Windowed):
    """Time is cut into cells of one hop, and each group of bands is a convolution over as many cells as it needs."""

    def __init__(self, config: Cqt.Config, audio: ag.Spec) -> None:
        hop, rate, ratio = audio.frames(config.hop), audio.sample_rate, 2 ** (1 / config.bands_per_octave)
        width = (ratio**2 - 1) / (ratio**2 + 1)  # of a band, as a share of its centre
        highest = rate / 2 / (1 + 0.75 * width)  # a Hann window's band is 1.5 widths wide
        fitting = math.floor(math.log(highest / config.f_min, ratio)) + 1
        if config.bands > fitting:
            raise ag.OptionError("bands", f"only {max(0, fitting)} fit between `f_min` and half the sample rate.")
        centres = config.f_min * ratio ** np.arange(config.bands)
        lengths = rate / (width * centres)
        if min(config.bands, 4 * config.bands_per_octave + _GROUP) * (lengths[0] + 2 * hop) > _MOST_WEIGHTS:
            raise ag.OptionError("f_min", "the filters would be too long. Raise it, or lower `bands_per_octave`.")
        groups = [slice(first, first + _GROUP) for first in range(0, config.bands, _GROUP)]
        filters = [Group(centres[group] / rate, lengths[group], hop) for group in groups]
        self.reach = filters[0].reach
        super().__init__(config, audio, size=2 * self.reach * hop, hop=hop, shape=(config.bands,))
        self.output = self.output.with_(hertz=tuple(centres.tolist()))
        self.hears = config.f_min * (1 - 0.75 * width), float(centres[-1]) * (1 + 0.75 * width)
        self.groups = nn.ModuleList(filters)
        self._reaches = [group.reach for group in filters]

    def compute(self, frames: Tensor) -> Tensor:
        cells = frames.unflatten(1, (-1, self.hop))
        unused = [self.reach - reach for reach in self._reaches]
        return torch.cat([group(cells[:, n : -n or None]) for group, n in zip(self.groups, unused, strict=True)], 2)


class Group(nn.Module):
    """Maps `[batch, n + 2 * reach - 1, hop]` to some bands' energies `[batch, n, bands]`."""

    basis: Tensor
    kernel: Tensor

    def __init__(self, cycles: Array, lengths: Array, hop: int) -> None:
        """`cycles` are the bands' centres, in cycles a sample."""
        super().__init__()
        self.reach = math.ceil(lengths[0] / 2 / hop)
        time = np.arange(-self.reach * hop, self.reach * hop) / lengths[:, None]
        tapers = np.cos(np.pi * time) ** 2 * (np.abs(time) < 0.5)
        tapers *= np.sqrt(lengths)[:, None] / tapers.sum(1, keepdims=True)
        phases = 2 * np.pi * (cycles * lengths)[:, None] * time
        pieces = np.concatenate([tapers * np.cos(phases), tapers * np.sin(phases)]).reshape(-1, hop)
        # The pieces of filters with nearly the same pitch are all mixtures of a few shapes, which are applied first.
        _, sizes, shapes = np.linalg.svd(pieces, full_matrices=False)
        basis = shapes[sizes > _ERROR * sizes[0]].T
        kernel = torch.tensor(pieces @ basis).float().view(2 * len(cycles), 1, 2 * self.reach, -1)
        self.register_buffer("basis", torch.tensor(basis).float().contiguous(), persistent=False)
        self.register_buffer("kernel", kernel.permute(0, 3, 1, 2), persistent=False)

    def forward(self, cells: Tensor) -> Tensor:
        real, imaginary = over_cells(cells @ self.basis, self.kernel).chunk(2, 2)
        return torch.addcmul(real * real, imaginary, imaginary)
