"""WAV and RF64 headers that understate their audio, as on a pipe or from a recorder that died."""

import re
import struct
from typing import BinaryIO

from audiograph.data.audio.excerpt import Range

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


def riff_size(head: bytes) -> int:
    """Of the whole file, in bytes."""
    return 8 + int.from_bytes(head[20:28] if head[12:16] == b"ds64" else head[4:8], "little")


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
