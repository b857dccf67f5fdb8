import attrs
import torch
from torch import Tensor

import audiograph as ag
from audiograph_training.dice import amplitude, chosen, in_rows, loudness, over_channels, uniform


@attrs.frozen
class Noise:
    """Steady generated noise, of random colour and sometimes with a hum: under the sounds, or alone."""

    takes_channels = True  # the same noise in every channel would seem to come from one direction

    chance: float = ag.option(0.5, "The share of crops that get noise under them.", low=0, high=1)
    low: float = ag.option(10.0, "The lowest signal-to-noise ratio, in dB.")
    high: float = ag.option(50.0, "The highest.")
    alone: float = ag.option(0.0, "The share of crops that become only noise, with no label.", low=0, high=1)

    def __call__(self, batch: ag.Batch, generator: torch.Generator) -> ag.Batch:
        alone = chosen(batch, generator, self.alone)

        def under(some: ag.Batch) -> Tensor:
            level = loudness(some) / amplitude(uniform(some, generator, self.low, self.high))
            return torch.addcmul(some.audio, _steady(some, generator), over_channels(some, level))

        def lone(some: ag.Batch) -> Tensor:
            # Most lone noise is loud enough to be mistaken for something; the rest goes down to silence.
            level = amplitude(-6 - 100 * uniform(some, generator, 0, 1) ** 2)
            return _steady(some, generator) * over_channels(some, level)

        batch = in_rows(batch, chosen(batch, generator, self.chance) & ~alone, under)
        if not self.alone:
            return batch
        batch = in_rows(batch, alone, lone)
        return batch.with_(labels=batch.labels * ~alone, activity=batch.activity * ~alone[:, :, None])


def _steady(batch: ag.Batch, generator: torch.Generator) -> Tensor:
    """Rows of unit RMS: a slope from brown to blue, with smooth bumps, a corner at each end, and tones."""
    samples = batch.audio.shape[1]
    hertz = torch.fft.rfftfreq(samples, 1 / batch.sample_rate, device=generator.device)
    octave = torch.log2(hertz.clamp(min=1))

    def draw(low: float, high: float, columns: int = 1) -> Tensor:
        return uniform(batch, generator, low, high, columns)

    shaped = chosen(batch, generator, 0.5)
    bumps = draw(-4, 4, 4) @ torch.stack([octave * waves for waves in (0.7, 1.3, 2.1, 3.4)]).cos()
    ends = draw(0, 12) * (draw(3, 9) - octave).relu() + draw(0, 18) * (octave - draw(7, 14)).relu()
    # Half of the slopes are those of white, pink and brown noise, which lie nearest to rain and surf.
    slope = torch.where(chosen(batch, generator, 0.5), draw(-7, 2), -3 * draw(0, 3).floor())
    gain = amplitude(slope * torch.maximum(octave, draw(0, 7)) + shaped * (bumps - ends))
    channels = batch.audio.shape[2:]
    spectrum = torch.view_as_complex(torch.randn(*gain.shape, *channels, 2, generator=generator, device=gain.device))
    spectrum *= over_channels(batch, gain)

    harmonics = torch.arange(1, 13, device=gain.device)
    pitch = torch.where(chosen(batch, generator, 0.5), draw(48, 125), 2 ** draw(7, 12))
    bins = (pitch * harmonics * samples / batch.sample_rate).long()
    peaks = amplitude(draw(-20, 70) + draw(-15, 0, 12) - 60 * draw(0, 1) ** 3 * (harmonics - 1)) * (bins < len(hertz))
    peaks = peaks * gain.norm(dim=1, keepdim=True) * chosen(batch, generator, 0.25)
    hum = bins.clamp(max=len(hertz) - 1), torch.polar(peaks, draw(0, 2 * torch.pi, 12))
    spectrum.scatter_add_(1, *(over_channels(batch, each).expand(-1, -1, *channels) for each in hum))
    noise = torch.fft.irfft(spectrum, samples, dim=1)
    return noise.mul_(samples**0.5 / noise.norm(dim=1, keepdim=True).clamp(min=1e-30))
