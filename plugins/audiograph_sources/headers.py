"""The start times that recorders write into a WAV."""

import contextlib
import re
import struct
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

_ENDINGS = (".wav", ".wave", ".bwf", ".rf64")
_MOST_CHUNKS, _MOST_BYTES = 64, 2**20
_WAMD_TIMESTAMP = 5
_AUDIOMOTH = re.compile(rb"Recorded at ([\d:.]+) (\d\d)/(\d\d)/(\d{4}) \(UTC([+-][\d:]+)?\)")


def times_in_header(path: Path) -> list[datetime]:
    """The most trusted first."""
    chunks: dict[bytes, bytes] = {}
    with contextlib.suppress(OSError):  # reading its audio will report that
        if path.suffix.lower() in _ENDINGS and path.is_file():
            with path.open("rb") as file:
                chunks = _metadata(file)
    times = []
    for name in (name for name in _READERS if name in chunks):
        with contextlib.suppress(ValueError):  # none, or left blank
            text = _READERS[name](chunks[name]).decode().strip("\0 \r\t")
            times.append(datetime.fromisoformat(re.sub(r"([+-])(\d(?::\d\d)?)$", r"\g<1>0\2", text)))
    return times


def _metadata(file: BinaryIO) -> dict[bytes, bytes]:
    """The chunks that may hold a time, before or after the audio."""
    head, at = file.read(36), 12
    chunks: dict[bytes, bytes] = {}
    for _ in range(_MOST_CHUNKS if head[8:12] == b"WAVE" else 0):
        file.seek(at)
        header = file.read(9)
        if header.startswith(b"\0"):  # the padding after an odd size, which not every recorder writes
            at, header = at + 1, header[1:]
        if len(header) < 8:
            break
        name, size = struct.unpack_from("<4sI", header)
        if name == b"data" and head[12:16] == b"ds64":
            size = min(int.from_bytes(head[28:36], "little"), 2**40)
        if name in _READERS:
            file.seek(at + 8)
            chunks[name] = chunks.get(name, b"") + file.read(min(size, _MOST_BYTES))
        at += 8 + size
    return chunks


def _guano(chunk: bytes) -> bytes:
    found = re.search(rb"^\s*Timestamp *:(.{16,})", chunk, re.MULTILINE)
    return found[1] if found else b""


def _audiomoth(chunk: bytes) -> bytes:
    if not (found := _AUDIOMOTH.search(chunk)):
        return b""
    time, day, month, year, offset = found.groups(b"Z")
    return b"%s-%s-%sT%s%s" % (year, month, day, time, offset)


def _wildlife_acoustics(chunk: bytes) -> bytes:
    at = 0
    while at + 6 <= len(chunk):
        field, size = struct.unpack_from("<HI", chunk, at)
        if field == _WAMD_TIMESTAMP:
            return chunk[at + 6 : at + 6 + size]
        at += 6 + size
    return b""


def _broadcast_wave(chunk: bytes) -> bytes:
    """OriginationDate and OriginationTime, which may have any separator, and have no zone (EBU Tech 3285)."""
    found = re.match(rb"(\d{4}).(\d\d).(\d\d)(\d\d).(\d\d).(\d\d)", chunk[320:338])
    return b"%s-%s-%sT%s:%s:%s" % found.groups() if found else b""


_READERS = {b"guan": _guano, b"LIST": _audiomoth, b"wamd": _wildlife_acoustics, b"bext": _broadcast_wave}
