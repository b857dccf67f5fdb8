"""The sound in a container or stream that FFmpeg has opened."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from audiograph.core.ends import Samples
from audiograph.core.errors import InputError

Chunks = Iterator[tuple[Samples, int]]  # `[samples, channels]`, and their rate
_CHUNK = 2**15
log = logging.getLogger(__name__)


def container_chunks(container: Any, name: str, live: bool) -> Chunks:
    """The first sound track of a PyAV container. A packet that is damaged is reported, and read as silence."""
    import av

    if not container.streams.audio:
        raise InputError(f"{name}: it has no sound.")
    track, floats, damaged = container.streams.audio[0], _Floats(None if live else _CHUNK), False
    for packet in container.demux(track):
        try:
            for frame in packet.decode():
                yield from floats.add(frame)
        except av.InvalidDataError:
            if floats.rate and not damaged:
                log.warning(
                    "%s: damaged audio at %.3f s is read as silence.", name, (packet.pts or 0) * track.time_base
                )
                damaged = True
            yield from floats.silence(min(10, (packet.duration or 0) * track.time_base))
    yield from floats.flush()


class _Floats:
    """Converts frames to floats at the first one's rate. Joined files may change their form midway."""

    def __init__(self, size: int | None) -> None:
        self.size, self.rate, self.channels = size, 0, 0
        self._form: object = None
        self._converter: Any = None

    def add(self, frame: Any) -> Chunks:
        import av

        form = frame.format.name, frame.layout.name, frame.sample_rate
        if form != self._form:
            yield from self.flush()
            self._form, self.rate, self.channels = form, self.rate or frame.sample_rate, frame.layout.nb_channels
            self._converter = av.AudioResampler("flt", frame.layout, self.rate, self.size)
        yield from self._converted(frame)

    def silence(self, seconds: float) -> Chunks:
        yield from self.flush()
        if self.rate:
            yield np.zeros((round(seconds * self.rate), self.channels), np.float32), self.rate

    def flush(self) -> Chunks:
        if self._form is not None:
            yield from self._converted(None)
        self._form = None

    def _converted(self, frame: Any) -> Chunks:
        return ((each.to_ndarray().reshape(each.samples, -1), self.rate) for each in self._converter.resample(frame))
