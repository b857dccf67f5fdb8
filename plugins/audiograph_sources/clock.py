"""Keeping a live source's samples in step with the time of day."""

import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal

import attrs
import numpy as np

import audiograph as ag

log = logging.getLogger("audiograph.sources")


@attrs.frozen
class Listening:
    sample_rate: int = ag.option(16000, "Audio is resampled to this rate.", low=1000, high=768_000)
    channel: int | Literal["mix"] = ag.option("mix", "A channel from 1, or `mix`.")

    def __attrs_post_init__(self) -> None:
        if isinstance(self.channel, int) and self.channel < 1:
            raise ag.OptionError("channel", "channels count from 1.")

    @property
    def picked(self) -> int | None:
        return self.channel if isinstance(self.channel, int) else None


class Clock:
    """Sets the recording's `start`, and fills a gap with silence, so that later times stay right."""

    def __init__(self, recording: ag.Recording, sample_rate: int) -> None:
        self.recording, self.rate = recording, sample_rate
        self._reached: float | None = None  # when the last sample arrived

    def passing(self, samples: ag.Samples, after_gap: bool = False) -> Iterator[ag.Samples]:
        now, seconds = time.time(), len(samples) / self.rate
        if self._reached is None:
            self.recording.start = datetime.now(UTC) - timedelta(seconds=seconds)
        elif after_gap and (gap := now - seconds - self._reached) > 0:
            yield from self.silence(gap)
        self._reached = now
        yield samples

    def silence(self, seconds: float) -> Iterator[ag.Samples]:
        log.warning("%s: %.2f s of audio were lost, and are read as silence.", self.recording.name, seconds)
        missing = round(seconds * self.rate)
        for start in range(0, missing, self.rate):
            yield np.zeros(min(self.rate, missing - start), np.float32)
