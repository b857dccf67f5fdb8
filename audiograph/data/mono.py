"""From any channels and rate to those of a graph. The result does not depend on how the audio was chunked."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from audiograph.core.ends import Samples
from audiograph.core.errors import InputError
from audiograph.core.samples import silence_bad

LOWEST_RATE, HIGHEST_RATE = 1000, 768_000
MOST_CHANNELS = 64
_NONE = np.zeros(0, np.float32)


class Mono:
    """Mixes the channels, or picks one from 1, and resamples."""

    def __init__(self, rate: int, sample_rate: int, channel: int | None, name: str) -> None:
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise InputError(f"{name}: {rate} Hz is past the limits of {LOWEST_RATE} to {HIGHEST_RATE} Hz.")
        self.rate, self.channel, self.name, self.done = rate, channel, name, 0
        self.first_bad: float | None = None  # the time of the first sample that was NaN or infinite
        self._resampler = None if rate == sample_rate else soxr.ResampleStream(rate, sample_rate, 1)

    def push(self, chunk: Samples) -> Samples:
        channels = chunk.shape[1]
        if channels > MOST_CHANNELS:
            raise InputError(f"{self.name}: {channels} channels is past the limit of {MOST_CHANNELS}.")
        if self.channel is not None and self.channel > channels:
            raise InputError(f"{self.name}: there is no channel {self.channel}; it has {channels}.")
        if self.channel is not None or channels == 1:
            mono = np.ascontiguousarray(chunk[:, (self.channel or 1) - 1])
        else:
            with np.errstate(invalid="ignore", over="ignore"):  # `silence_bad` reports these
                mono = sum(chunk.T[1:], chunk[:, 0]) / np.float32(channels)
        given, mono = mono, silence_bad(mono, self.rate, self.done, self.name, warn=self.first_bad is None)
        if self.first_bad is None and mono is not given:
            self.first_bad = (self.done + int((mono != given).argmax())) / self.rate
        self.done += len(mono)
        return mono if self._resampler is None else self._resampler.resample_chunk(mono)

    def finish(self) -> Samples:
        return _NONE if self._resampler is None else self._resampler.resample_chunk(_NONE, last=True)


def to_mono(
    chunks: Iterable[tuple[Samples, int]], sample_rate: int, channel: int | None, name: str
) -> Iterator[Samples]:
    """Takes `[samples, channels]` with their rate. What was read before an error is all passed on."""
    mono = None
    try:
        for chunk, rate in chunks:
            mono = mono or Mono(rate, sample_rate, channel, name)
            yield mono.push(chunk)
    except InputError:
        if mono:
            yield mono.finish()
        raise
    if mono:
        yield mono.finish()


def resampler_wait(rate: int, sample_rate: int) -> float:
    """The most seconds of audio that the resampler holds back."""
    mono, size, held, given = Mono(rate, sample_rate, None, ""), max(1, rate // 2000), 0.0, 0
    while mono.done < 2 * rate:
        given += len(mono.push(np.zeros((size, 1), np.float32)))
        held = max(held, (mono.done + size) / rate - given / sample_rate)
    return held if rate != sample_rate else 0.0
