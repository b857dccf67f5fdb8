"""A dataset's audio, decoded once into memory-mapped files, so that it need not fit in memory."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue
from typing import BinaryIO

import attrs
import numpy as np

from audiograph.core.errors import AudioWarning, InputError
from audiograph.core.faults import collecting, report
from audiograph.core.files import cache_folder, stamp
from audiograph.core.samples import Samples
from audiograph.core.spec import Spec
from audiograph.core.threads import count_threads
from audiograph.data.audio import stream_audio
from audiograph.data.audio_cache import AudioCache
from audiograph.data.dataset import Clip

_MOST_THREADS = 8  # more would only wait for Python's lock
log = logging.getLogger(__name__)


def decode(
    clips: Sequence[Clip],
    sample_rate: int,
    progress: Callable[[str, int, int], None],
    channels: int = 1,
    cached: bool = True,
) -> list[tuple[Clip, Samples]]:
    """Clips that cannot be read are logged as errors and left out. Those with a lesser fault are named, and kept."""
    kept, shape, spans = AudioCache() if cached else None, Spec.audio(sample_rate, channels).shape, []
    free: SimpleQueue[BinaryIO] = SimpleQueue()

    def decoded(clip: Clip) -> _Decoded:
        found = _Decoded(file := free.get(), file.tell() // 4)
        try:
            _add(file, clip, sample_rate, channels, kept, found.faults)
            found.end = file.tell() // 4
            if found.end == found.start:
                raise InputError(f"{clip.path}: it holds no samples.")
        except InputError as error:
            found.error = error
        finally:
            free.put(file)
        return found

    with ExitStack() as stack:
        count = max(1, min(count_threads(), _MOST_THREADS, len(clips)))
        # A file for each thread, and not in the system's folder, which may be held in memory.
        files = [stack.enter_context(tempfile.TemporaryFile(dir=cache_folder("audio"))) for _ in range(count)]
        for file in files:
            free.put(file)
        threads = ThreadPoolExecutor(count)
        stack.callback(threads.shutdown, cancel_futures=True)
        results = threads.map(decoded, clips, buffersize=4 * count)
        for done, (clip, found) in enumerate(zip(clips, results, strict=True), 1):
            report(*found.faults)
            if found.error:
                log.error("%s", found.error)
            else:
                spans.append((clip, found))
            progress("decoding", done, len(clips))
        mapped = {file: np.asarray(np.memmap(file, np.float32, "r")) for file in {own.file for _, own in spans}}
    return [(clip, mapped[own.file][own.start : own.end].reshape(-1, *shape)) for clip, own in spans]


@attrs.define
class _Decoded:
    """Where a clip's samples lie in a file."""

    file: BinaryIO
    start: int
    end: int = 0
    faults: list[AudioWarning] = attrs.Factory(list)
    error: InputError | None = None


def _add(
    file: BinaryIO, clip: Clip, sample_rate: int, channels: int, kept: AudioCache | None, faults: list[AudioWarning]
) -> None:
    """A recording with a fault is not kept, so that every run reports it."""
    start, before = file.tell(), stamp(clip.path)
    place = kept and kept.place(clip.path, sample_rate, clip.channel, channels)
    if not (kept and place and kept.copy_out(place, file)):
        for chunk in collecting(stream_audio(clip.path, sample_rate, clip.channel, channels=channels), faults):
            file.write(np.ascontiguousarray(chunk).data)
        if kept and place and not faults and stamp(clip.path) == before:
            kept.keep(place, file, start)
    file.flush()
