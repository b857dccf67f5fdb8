import attrs
from torch import Tensor
from torch.nn.functional import avg_pool2d

import audiograph as ag

_FRAMES, _BINS = 4, 5  # over which power is averaged before the noise is estimated from it
_BIAS = 1.15  # by which a steady noise's power exceeds that estimate
_SILENT = 1e-12  # a power far below any recording's noise


class Denoise(ag.OverlapAdd):
    """A causal spectral gate: it turns each frequency down while it stands little above its own steady noise.

    It learns the noise from the quietest moments of the last `memory`, so it needs no sample of the noise alone.
    """

    @attrs.frozen
    class Config:
        reduction: float = ag.option(20.0, "The most that a frequency is turned down, in dB.", low=0, high=80)
        strength: float = ag.option(2.0, "The noise is taken to be this many times its estimate.", low=0, high=100)
        memory: ag.Duration = ag.option(ag.Duration("2s"), "A sound that holds for this long counts as noise.")
        window: ag.Duration = ag.option(ag.Duration("32ms"), "The length of each frame, and the delay when live.")

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        hop = audio.frames(config.window, least=2 * _BINS) // 2
        memory = max(1, audio.frames(config.memory) // hop)
        super().__init__(config, audio, size=2 * hop, hop=hop, context=memory + _FRAMES - 2)
        self.memory = memory

    def compute(self, spectra: Tensor) -> Tensor:
        power = spectra.square().sum(3)
        noise = self.config.strength * self._noise(power)
        # Averaged with the frame before and with its neighbours, the noise opens the gate by chance far less often.
        recent = 0.7 * power[:, self.context :] + 0.3 * power[:, self.context - 1 : -1]
        gain = 1 - noise / (_mean(recent, 1, 3) + _SILENT)
        return spectra[:, self.context :] * gain.clamp(min=10 ** (-self.config.reduction / 20))[..., None]

    def _noise(self, power: Tensor) -> Tensor:
        """A power mean with the exponent -2 is a soft minimum: louder moments hardly count in it."""
        total = power.mean(2, keepdim=True)
        # Digital silence, as before the start, says nothing about the noise.
        heard = _mean(total / (total + _SILENT), _FRAMES, 1) + 1e-3
        level = (_mean(power, _FRAMES, _BINS) / heard + _SILENT).log()
        weight = heard**8
        quietness = _mean(weight * (-2 * level).exp() * (heard > 0.1), self.memory, 1) / _mean(weight, self.memory, 1)
        return _BIAS * (-0.5 * (quietness + _SILENT).log()).exp()


def _mean(values: Tensor, frames: int, bins: int) -> Tensor:
    """Of `[batch, frames, bins]`, over each run of `frames`, and over the `bins` around each bin."""
    return avg_pool2d(values[:, None], (frames, bins), 1, (0, bins // 2), count_include_pad=False)[:, 0]
