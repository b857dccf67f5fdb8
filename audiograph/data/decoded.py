"""A dataset's audio, decoded once into a memory-mapped file, so that it need not fit in memory."""

import logging
import tempfile
from collections.abc import Callable, Sequence

import numpy as np

from audiograph.core.ends import Samples
from audiograph.core.errors import InputError
from audiograph.core.files import cache_folder
from audiograph.core.spec import Spec
from audiograph.data.audio import stream_audio
from audiograph.data.dataset import Clip

log = logging.getLogger(__name__)


def decode(
    clips: Sequence[Clip], sample_rate: int, progress: Callable[[str, int, int], None], channels: int = 1
) -> list[tuple[Clip, Samples]]:
    """Clips that cannot be read are logged as errors and left out. Those with a lesser fault are named, and kept."""
    spans = []
    with tempfile.TemporaryFile(dir=cache_folder("audio")) as file:  # the system's may be held in memory
        for done, clip in enumerate(clips, 1):
            start = file.tell()
            try:
                for chunk in stream_audio(clip.path, sample_rate, clip.channel, channels=channels):
                    file.write(chunk.tobytes())
                if file.tell() == start:
                    raise InputError(f"{clip.path}: it holds no samples.")
                spans.append((clip, slice(start // 4, file.tell() // 4)))
            except InputError as error:
                log.error("%s", error)
            progress("decoding", done, len(clips))
        file.flush()
        everything = np.asarray(np.memmap(file, np.float32, "r")) if spans else np.zeros(0, np.float32)
    return [(clip, everything[span].reshape(-1, *Spec.audio(sample_rate, channels).shape)) for clip, span in spans]
