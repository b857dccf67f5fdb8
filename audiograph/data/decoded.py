"""A dataset's audio, decoded once into a memory-mapped file, so that it need not fit in memory."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from typing import BinaryIO

import numpy as np

from audiograph.core.errors import AudioWarning, InputError
from audiograph.core.faults import collecting, report
from audiograph.core.files import cache_folder, stamp
from audiograph.core.samples import Samples
from audiograph.core.spec import Spec
from audiograph.data.audio import stream_audio
from audiograph.data.audio_cache import AudioCache
from audiograph.data.dataset import Clip

log = logging.getLogger(__name__)


def decode(
    clips: Sequence[Clip],
    sample_rate: int,
    progress: Callable[[str, int, int], None],
    channels: int = 1,
    cached: bool = True,
) -> list[tuple[Clip, Samples]]:
    """Clips that cannot be read are logged as errors and left out. Those with a lesser fault are named, and kept."""
    spans, kept = [], AudioCache() if cached else None
    with tempfile.TemporaryFile(dir=cache_folder("audio")) as file:  # the system's may be held in memory
        for done, clip in enumerate(clips, 1):
            start = file.tell()
            try:
                _add(file, clip, sample_rate, channels, kept)
                if file.tell() == start:
                    raise InputError(f"{clip.path}: it holds no samples.")
                spans.append((clip, slice(start // 4, file.tell() // 4)))
            except InputError as error:
                log.error("%s", error)
            progress("decoding", done, len(clips))
        file.flush()
        everything = np.asarray(np.memmap(file, np.float32, "r")) if spans else np.zeros(0, np.float32)
    return [(clip, everything[span].reshape(-1, *Spec.audio(sample_rate, channels).shape)) for clip, span in spans]


def _add(file: BinaryIO, clip: Clip, sample_rate: int, channels: int, kept: AudioCache | None) -> None:
    """A recording with a fault is not kept, so that every run reports it."""
    start, before = file.tell(), stamp(clip.path)
    place = kept and kept.place(clip.path, sample_rate, clip.channel, channels)
    if kept and place and kept.copy_out(place, file):
        return
    faults: list[AudioWarning] = []
    try:
        for chunk in collecting(stream_audio(clip.path, sample_rate, clip.channel, channels=channels), faults):
            file.write(np.ascontiguousarray(chunk).data)
    finally:
        report(*faults)
    if kept and place and not faults and stamp(clip.path) == before:
        kept.keep(place, file, start)
