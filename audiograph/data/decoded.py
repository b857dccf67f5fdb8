"""A dataset's audio, decoded once into a memory-mapped file."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from audiograph.data.audio import stream_audio
from audiograph.data.dataset import Clip
from audiograph.errors import InputError
from audiograph.files import cache_folder
from audiograph.graph.ends import Samples


def fingerprint(path: Path) -> str:
    """Names a recording by its bytes, wherever it has been moved."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class Decoded:
    """`audio[i]` belongs to `clips[i]`. Clips that could not be read are left out, and named in `failures`."""

    def __init__(self, clips: Sequence[Clip], sample_rate: int, channel: int | None = None) -> None:
        self.sample_rate = sample_rate
        self.clips: list[Clip] = []
        self.failures: list[str] = []
        spans = []
        with tempfile.TemporaryFile(dir=cache_folder("audio")) as file:
            for clip in clips:
                start = file.tell()
                try:
                    for chunk in stream_audio(clip.path, sample_rate, channel):
                        file.write(chunk.tobytes())
                    if file.tell() == start:
                        raise InputError(f"{clip.path}: it holds no samples.")
                except InputError as error:
                    self.failures.append(str(error))
                    continue
                self.clips.append(clip)
                spans.append(slice(start // 4, file.tell() // 4))
            file.flush()
            everything = np.asarray(np.memmap(file, np.float32, "r")) if spans else np.zeros(0, np.float32)
        self.audio: list[Samples] = [everything[span] for span in spans]
