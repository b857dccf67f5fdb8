"""Random draws and levels, one for each row of a batch."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

import audiograph as ag


def uniform(batch: ag.Batch, generator: torch.Generator, low: float, high: float, columns: int = 1) -> Tensor:
    draws = torch.empty(len(batch.audio), columns, device=generator.device)
    return draws.uniform_(min(low, high), max(low, high), generator=generator)


def chosen(batch: ag.Batch, generator: torch.Generator, chance: float) -> Tensor:
    return uniform(batch, generator, 0, 1) < chance


def in_rows(batch: ag.Batch, rows: Tensor, change: Callable[[ag.Batch], Tensor]) -> ag.Batch:
    """With the audio that `change` makes of the `[batch, 1]` chosen rows. It reads only their audio and lengths."""
    if not rows.is_cpu:  # picking rows would wait for a GPU
        return batch.with_(
            audio=torch.where(over_channels(batch, rows), cut(change(batch), batch.lengths), batch.audio)
        )
    if not rows.any():
        return batch
    numbers = rows.nonzero()[:, 0]
    some = batch.with_(audio=batch.audio.index_select(0, numbers), lengths=batch.lengths[numbers])
    return batch.with_(audio=batch.audio.index_copy(0, numbers, cut(change(some), some.lengths)))


def amplitude(decibels: Tensor) -> Tensor:
    return (decibels * (math.log(10) / 20)).exp_()


def loudness(batch: ag.Batch) -> Tensor:
    """The RMS of each row's loudest 100 ms, so that the silence around a short sound does not count."""
    cells = batch.audio.unflatten(1, (-1, batch.cell)).flatten(2)
    power = cells.norm(dim=2).square() / cells.shape[2]
    return torch.nn.functional.avg_pool1d(power, min(5, power.shape[1]), 1).amax(1, keepdim=True).sqrt()


def over_channels(batch: ag.Batch, values: Tensor) -> Tensor:
    """`[batch, n]`, with an axis for the channels if the audio has one."""
    return values if batch.audio.ndim == 2 else values[:, :, None]


def row_numbers(batch: ag.Batch) -> Tensor:
    return torch.arange(len(batch.audio), device=batch.audio.device)


def cut(audio: Tensor, lengths: Tensor) -> Tensor:
    """Sets each row of `audio` to zero from its length on, in place."""
    if not audio.is_cpu:
        past = torch.arange(audio.shape[1], device=audio.device) >= lengths[:, None]
        return audio.masked_fill_(past[(..., *[None] * (audio.ndim - 2))], 0)
    for row, length in zip(audio, lengths.tolist(), strict=True):  # far faster than a mask over every sample
        row[length:] = 0
    return audio
