"""From any channels and rate to those of a graph. The result does not depend on how the audio was chunked."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from audiograph.core.errors import AudioWarning, InputError
from audiograph.core.faults import report
from audiograph.core.samples import Samples, silence_bad
from audiograph.data.audio.polarity import Polarity

LOWEST_RATE, HIGHEST_RATE = 1000, 768_000
MOST_CHANNELS = 64
_NONE = np.zeros(0, np.float32)


class Mono:
    """Mixes the channels, or picks one from 1, and resamples. Stereo waits about 10 ms for its `Polarity`."""

    def __init__(self, rate: int, sample_rate: int, channel: int | None, name: str) -> None:
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise InputError(f"{name}: {rate} Hz is past the limits of {LOWEST_RATE} to {HIGHEST_RATE} Hz.")
        self.rate, self.channel, self.name, self.done = rate, channel, name, 0
        self.first_bad: float | None = None  # the time of the first sample that was NaN or infinite
        self._polarity: Polarity | None = None
        self._resampler = None if rate == sample_rate else soxr.ResampleStream(rate, sample_rate, 1)

    def push(self, chunk: Samples) -> Samples:
        channels = chunk.shape[1]
        if channels > MOST_CHANNELS:
            raise InputError(f"{self.name}: {channels} channels is past the limit of {MOST_CHANNELS}.")
        if self.channel is not None and self.channel > channels:
            raise InputError(f"{self.name}: there is no channel {self.channel}; it has {channels}.")
        if self.channel is None and channels == 2:
            return self._mixed(self._upright(chunk))
        return np.concatenate([self._held(), self._mixed(chunk)]) if self._polarity else self._mixed(chunk)

    def finish(self) -> Samples:
        held = self._held()
        if self._resampler is None:
            return held
        return np.concatenate([held, self._resampler.resample_chunk(_NONE, last=True)])

    def _upright(self, chunk: Samples) -> Samples:
        polarity = self._polarity = self._polarity or Polarity(self.rate)
        known = polarity.first_inverted
        with np.errstate(invalid="ignore", over="ignore"):  # `silence_bad` reports these
            chunk = polarity.push(chunk)
        if known is None and polarity.first_inverted is not None:
            problem = f"its two channels cancel from {polarity.first_inverted / self.rate:.3f} s"
            report(AudioWarning(f"{self.name}: {problem}, so the second is turned over in the mix."))
        return chunk

    def _held(self) -> Samples:
        return self._mixed(self._polarity.finish()) if self._polarity else _NONE

    def _mixed(self, chunk: Samples) -> Samples:
        if self.channel is not None:
            chunk = np.ascontiguousarray(chunk[:, self.channel - 1 : self.channel])
        # Before the mix, in which huge samples could cancel.
        clean = silence_bad(chunk, self.rate, self.done, self.name, warn=self.first_bad is None)
        if self.first_bad is None and clean is not chunk:
            self.first_bad = (self.done + int((clean != chunk).any(axis=1).argmax())) / self.rate
        if clean.shape[1] == 1:
            mono = np.ascontiguousarray(clean[:, 0])
        else:
            mono = sum(clean.T[1:], clean[:, 0])  # far faster than `mean` along the short axis
            mono /= np.float32(clean.shape[1])
        self.done += len(mono)
        return mono if self._resampler is None else self._resampler.resample_chunk(mono)


def to_mono(
    chunks: Iterable[tuple[Samples, int]], sample_rate: int, channel: int | None, name: str
) -> Iterator[Samples]:
    """Turn pairs of `[samples, channels]` and their rate into chunks of mono audio at `sample_rate`.

    Channels are mixed unless `channel` picks one. What was read before an error is all passed on.
    """
    mono = None
    try:
        for chunk, rate in chunks:
            if mono is None:
                mono = Mono(rate, sample_rate, channel, name)
            elif rate != mono.rate:  # recordings were joined
                yield mono.finish()
                seconds, mono = mono.done / mono.rate, Mono(rate, sample_rate, channel, name)
                mono.done = round(seconds * rate)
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
