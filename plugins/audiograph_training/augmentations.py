"""Changes to the audio of a batch, with the labels following."""

import math

import attrs
import torch
from torch import Tensor
from torch.nn.functional import pad

import audiograph as ag
from audiograph_training.dice import amplitude, chosen, cut, loudness, over_channels, row_numbers, uniform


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
        samples, padded = batch.audio.shape[1], pad(batch.audio, (1, 2))
        position = torch.arange(samples, dtype=speed.dtype, device=speed.device) * speed
        index = position.add_(start + 1).clamp_(0, samples + 1).long()
        audio = padded.gather(1, index).lerp_(padded[:, 1:].gather(1, index), position.frac_())
        return _replayed(batch.with_(lengths=lengths), audio, start, speed)


@attrs.frozen
class Shift:
    """Moves each crop in time and fills the gap with silence, so that every class has onsets and ends."""

    most: float = ag.option(0.5, "The largest move, as a share of the crop.", low=0, high=1)
    chance: float = ag.option(0.5, "The share of crops that are moved.", low=0, high=1)

    def __call__(self, batch: ag.Batch, generator: torch.Generator) -> ag.Batch:
        share = uniform(batch, generator, -self.most, self.most) * chosen(batch, generator, self.chance)
        start, samples = (share * batch.lengths[:, None]).round(), batch.audio.shape[1]
        most = math.ceil(self.most * samples) + 1
        moves = pad(batch.audio, (most, most)).unfold(1, samples, 1)
        return _replayed(batch, moves[row_numbers(batch), start[:, 0].long() + most], start, 1)


def _replayed(batch: ag.Batch, audio: Tensor, start: Tensor, speed: Tensor | int) -> ag.Batch:
    """Sample n of `audio` is the old one at `start + n * speed`. A label goes if none of its sound is left."""
    cells = batch.activity.shape[1]
    centres = (torch.arange(cells, device=start.device) + 0.5) * batch.cell
    cell = ((start + centres * speed) / batch.cell).floor().long()
    kept = (cell >= 0) & (cell < cells) & (centres - batch.cell / 2 < batch.lengths[:, None])
    activity = batch.activity[row_numbers(batch)[:, None], cell.clamp(0, cells - 1)] * kept[:, :, None]
    labels = batch.labels * (activity.amax(1) > 0)
    return batch.with_(audio=cut(audio, batch.lengths), activity=activity, labels=labels)


@attrs.frozen
class Mix:
    """Adds another crop of the batch, after matching their loudness."""

    takes_channels = True  # one gain for all, which keeps the differences between them

    chance: float = ag.option(0.8, "The share of crops that get a second one.", low=0, high=1)
    soft: bool = ag.option(True, "Share the label as the amplitude is shared. Otherwise both labels hold in full.")
    least: float = ag.option(0.0, "The smallest share of the amplitude that either gets.", low=0, high=0.5)

    def __call__(self, batch: ag.Batch, generator: torch.Generator) -> ag.Batch:
        other = row_numbers(batch).roll(1)  # the rows are in random order
        level = loudness(batch)
        mixed = chosen(batch, generator, self.chance) & (level > 1e-6) & (level[other] > 1e-6)
        share = uniform(batch, generator, self.least, 1 - self.least) * mixed
        scale = torch.rsqrt(share**2 + (1 - share) ** 2)
        gain = share * scale * level / level[other].clamp(min=1e-6)
        kept, added = (over_channels(batch, each) for each in ((1 - share) * scale, gain))
        soft = torch.lerp(batch.labels, batch.labels[other], share)
        return batch.with_(
            audio=(batch.audio * kept).addcmul_(batch.audio.roll(1, 0), added),
            lengths=torch.maximum(batch.lengths, batch.lengths[other] * mixed[:, 0]),
            labels=soft if self.soft else torch.maximum(batch.labels, batch.labels[other] * mixed),
            activity=torch.maximum(batch.activity, batch.activity[other] * mixed[:, :, None]),
            presumed=None if batch.presumed is None else batch.presumed | (batch.presumed[other] & mixed[:, 0]),
        )
