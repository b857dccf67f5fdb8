"""WAV headers that understate their audio, as on a pipe or from a recorder that died."""

import re
import struct
from typing import BinaryIO

HEAD_BYTES = 2**16
_CHUNK_NAME = re.compile(
    rb"LIST|list|id3 |ID3.|TAG.|cue |smpl|inst|acid|bext|iXML|axml|JUNK|junk|guan|wamd|_PMX|PEAK|PAD ", re.DOTALL
)


def data_end(head: bytes) -> int | None:
    """Where a RIFF header says that its audio ends. None if `head` is none, or does not reach the audio."""
    at = 12
    while head[:4] == b"RIFF" and head[8:12] == b"WAVE" and at + 8 <= len(head):
        name, size = struct.unpack_from("<4sI", head, at)
        if name == b"data":
            return at + 8 + size
        at += 8 + size + size % 2
    return None


def is_chunk(after: bytes, room: int | None = None) -> bool:
    """Whether what comes `after` the declared audio is metadata. With the `room` left, any name may be."""
    for header in (after[:8], after[1:9]):  # odd sizes are padded
        named = len(header) == 8 and re.fullmatch(rb"\w[\w ]{3}", header[:4]) is not None
        if _CHUNK_NAME.match(header) or (named and room is not None and struct.unpack("<I", header[4:])[0] <= room):
            return True
    return False


def understates(file: BinaryIO, size: int) -> bool:
    end = data_end(file.read(HEAD_BYTES))
    if end is None or size - end < 16:
        return False
    file.seek(end)
    return not is_chunk(file.read(9), size - end)


class Pipe:
    """Reads what is there without waiting for more, and stops before the metadata that follows a WAV's audio."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self._done, self._ended = pipe, 0, False
        self._held = b""
        while len(self._held) < 12 or (self._held[:4] == b"RIFF" and data_end(self._held) is None):
            if len(self._held) > 16 * HEAD_BYTES or not self._more():
                break
        self.head, self._end = self._held[:12], data_end(self._held)

    def _more(self) -> bool:
        data = self._pipe.read(HEAD_BYTES)
        self._held += data
        return bool(data)

    def read(self, size: int) -> bytes:
        if self._done == self._end:
            while len(self._held) < 9 and self._more():
                pass
            self._ended = len(self._held) < 9 or is_chunk(self._held)
        if self._ended or not (self._held or self._more()):
            return b""
        if self._end is not None and self._done < self._end:
            size = min(size, self._end - self._done)
        data, self._held = self._held[:size], self._held[size:]
        self._done += len(data)
        return data
