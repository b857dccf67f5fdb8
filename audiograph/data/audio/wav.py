"""WAV and RF64 headers that understate their audio, as on a pipe or from a recorder that died."""

import io
import re
import struct
from typing import BinaryIO

from audiograph.data.audio.excerpt import Range

HEAD_BYTES = 2**16
WAV_MARKS = (b"RIFF", b"RF64", b"BW64")
_MOST_CHUNKS = 1000
_CHUNK_NAME = re.compile(
    rb"LIST|list|id3 |ID3.|TAG.|cue |smpl|inst|acid|bext|iXML|axml|JUNK|junk|guan|wamd|_PMX|PEAK|PAD ", re.DOTALL
)


def data_range(file: BinaryIO) -> Range | None:
    """Where a WAV's header says that its audio lies. None if it is no WAV, or does not reach the audio."""
    file.seek(0)
    head, at = file.read(36), 12
    if head[:4] not in (*WAV_MARKS, b"RIFX") or head[8:12] != b"WAVE":
        return None
    for _ in range(_MOST_CHUNKS):
        file.seek(at)
        if len(header := file.read(8)) < 8:
            break
        name, size = struct.unpack(">4sI" if head[:4] == b"RIFX" else "<4sI", header)
        if name == b"data":
            return at + 8, at + 8 + (int.from_bytes(head[28:36], "little") if head[12:16] == b"ds64" else size)
        at += 8 + size + size % 2
    return None


def is_chunk(after: bytes, room: int) -> bool:
    """Whether what comes `after` the declared audio is metadata. Any name may be, if it fits the `room` left."""
    for header in (after[:8], after[1:9]):  # odd sizes are padded
        named = len(header) == 8 and re.fullmatch(rb"\w[\w ]{3}", header[:4]) is not None
        if _CHUNK_NAME.match(header) or (named and struct.unpack("<I", header[4:])[0] <= room):
            return True
    return False


def understates(file: BinaryIO, end: int, size: int) -> bool:
    """Whether audio goes on after its stated `end`."""
    if size - end < 16:
        return False
    file.seek(end)
    return not is_chunk(file.read(9), size - end)


class Pipe:
    """Reads what is there without waiting for more, and stops before the metadata that follows a WAV's audio."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self.done, self._ended = pipe, 0, False
        self._held = b""
        while len(self._held) < 12 or (self._held[:4] in WAV_MARKS and data_range(io.BytesIO(self._held)) is None):
            if len(self._held) > 16 * HEAD_BYTES or not self._more():
                break
        self.head, self.audio = self._held[:512], data_range(io.BytesIO(self._held))
        stated = int.from_bytes(self.head[20:28] if self.head[12:16] == b"ds64" else self.head[4:8], "little")
        self._end = self.audio[1] if self.audio else None
        self._room = min(8 + stated - (self._end or 0), 2**24)

    def _more(self) -> bool:
        data = self._pipe.read(HEAD_BYTES)
        self._held += data
        return bool(data)

    def read(self, size: int) -> bytes:
        if self.done == self._end:
            while len(self._held) < 9 and self._more():
                pass
            self._ended = len(self._held) < 9 or is_chunk(self._held, self._room)
        if self._ended or not (self._held or self._more()):
            return b""
        if self._end is not None and self.done < self._end:
            size = min(size, self._end - self.done)
        data, self._held = self._held[:size], self._held[size:]
        self.done += len(data)
        return data
