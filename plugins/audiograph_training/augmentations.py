"""Changes to the audio of a batch, with the labels following."""

import math

import attrs
import torch
from torch import Tensor

import audiograph as ag
from audiograph_training.dice import amplitude, chosen, inside, loudness, over_channels, uniform


@attrs.frozen
class Gain:
    """A random change of level."""

    low: float = ag.option(-10.0, "In dB.")
    high: float = ag.option(10.0, "In dB.")
    chance: float = ag.option(1.0, "The share of crops that are changed.", low=0, high=1)

    def __call__(self, batch: ag.Batch, generator: torch.Generator) -> ag.Batch:
        draw = uniform(batch, generator, 0, 1)
        decibels = torch.where(draw < self.chance, self.low + (self.high - self.low) * draw / self.chance, 0)
        return batch.with_(audio=batch.audio * amplitude(decibels))


@attrs.frozen
class Speed:
    """Plays each crop faster or slower, which also moves its pitch."""

    low: float = ag.option(0.8, "The slowest speed.", low=0.1)
    high: float = ag.option(1.25, "The fastest speed.", low=0.1)
    chance: float = ag.option(1.0, "The share of crops that are changed.", low=0, high=1)

    def __call__(self, batch: ag.Batch, generator: torch.Generator) -> ag.Batch:
        speed = uniform(batch, generator, math.log(self.low), math.log(self.high))
        speed = (speed * chosen(batch, generator, self.chance)).exp()
        lengths = (batch.lengths / speed[:, 0]).ceil().long().clamp(max=batch.audio.shape[1])
        # A slowed crop no longer fits, and loses as much at its start as at its end.
        start = (batch.lengths[:, None] - lengths[:, None] * speed).clamp(min=0) / 2
        return _replayed(batch.with_(lengths=lengths), start, speed)


@attrs.frozen
class Shift:
    """Moves each crop in time and fills the gap with silence, so that every class has onsets and ends."""

    most: float = ag.option(0.5, "The largest move, as a share of the crop.", low=0, high=1)
    chance: float = ag.option(0.5, "The share of crops that are moved.", low=0, high=1)

    def __call__(self, batch: ag.Batch, generator: torch.Generator) -> ag.Batch:
        share = uniform(batch, generator, -self.most, self.most) * chosen(batch, generator, self.chance)
        return _replayed(batch, (share * batch.lengths[:, None]).round(), torch.ones_like(share))


def _replayed(batch: ag.Batch, start: Tensor, speed: Tensor) -> ag.Batch:
    """Sample n becomes the old audio at `start + n * speed`. A label goes if none of its sound is left."""
    samples, cells = batch.audio.shape[1], batch.activity.shape[1]
    position = torch.addcmul(start + 1, torch.arange(samples, device=start.device), speed).clamp_(0, samples + 1)
    index, padded = position.long(), torch.nn.functional.pad(batch.audio, (1, 2))
    audio = torch.lerp(padded.gather(1, index), padded[:, 1:].gather(1, index), position.frac_())
    centres = (torch.arange(cells, device=start.device) + 0.5) * batch.cell
    cell = ((start + centres * speed) / batch.cell).floor().long()
    kept = (cell >= 0) & (cell < cells) & (centres - batch.cell / 2 < batch.lengths[:, None])
    activity = batch.activity.take_along_dim(cell.clamp(0, cells - 1)[:, :, None], 1) * kept[:, :, None]
    labels = batch.labels * (activity.amax(1) > 0)
    return batch.with_(audio=audio * inside(batch), activity=activity, labels=labels)


@attrs.frozen
class Mix:
    """Adds another crop of the batch, after matching their loudness."""

    takes_channels = True  # one gain for all, which keeps the differences between them

    chance: float = ag.option(0.8, "The share of crops that get a second one.", low=0, high=1)
    soft: bool = ag.option(True, "Share the label as the amplitude is shared. Otherwise both labels hold in full.")
    least: float = ag.option(0.0, "The smallest share of the amplitude that either gets.", low=0, high=0.5)

    def __call__(self, batch: ag.Batch, generator: torch.Generator) -> ag.Batch:
        other = torch.arange(len(batch.audio), device=generator.device).roll(1)  # the rows are in random order
        level = loudness(batch)
        mixed = chosen(batch, generator, self.chance) & (level > 1e-6) & (level[other] > 1e-6)
        share = uniform(batch, generator, self.least, 1 - self.least) * mixed
        scale = torch.rsqrt(share**2 + (1 - share) ** 2)
        gain = share * scale * level / level[other].clamp(min=1e-6)
        kept, added = (over_channels(batch, each) for each in ((1 - share) * scale, gain))
        soft = torch.lerp(batch.labels, batch.labels[other], share)
        return batch.with_(
            audio=torch.addcmul(batch.audio * kept, batch.audio[other], added),
            lengths=torch.maximum(batch.lengths, batch.lengths[other] * mixed[:, 0]),
            labels=soft if self.soft else torch.maximum(batch.labels, batch.labels[other] * mixed),
            activity=torch.maximum(batch.activity, batch.activity[other] * mixed[:, :, None]),
            presumed=None if batch.presumed is None else batch.presumed | (batch.presumed[other] & mixed[:, 0]),
        )
