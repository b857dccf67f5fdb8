"""The frames of a bare MP3 or AAC file. They have no timestamps, so only the bytes tell how long a damage lasted."""

import functools
import re
import struct
from typing import BinaryIO

import attrs

_SYNC = re.compile(rb"\xff(?=[\xe2-\xe7\xf0-\xfd])|ID3[\x02-\x04]\0")
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
_CHAIN = 4  # so many frames in a row are no accident
_PADDING = 4096  # bytes after the last frame that raise no suspicion
_MISCOUNT = 2  # encoders differ on which frames their count includes
_BLOCK = 2**14
_AAC_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350)
_LOW_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_KILOBITS = {  # by whether it is MPEG-1, and the layer
    (True, 1): tuple(range(32, 449, 32)),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): _LOW_KILOBITS,
    (False, 3): _LOW_KILOBITS,
}


@attrs.define
class Stretch:
    """Whole frames that follow each other."""

    start: int
    end: int
    frames: int
    frame_seconds: float
    lost_bytes: int = 0  # between it and the next
    lost_frames: int = 0


def stretches(file: BinaryIO, size: int) -> tuple[list[Stretch], bool]:
    """The stretches between damage and tags, and whether the file is cut short."""
    found: list[Stretch] = []
    last_frame = 0
    start, _ = _next_chain(file, 0, size)
    while start < size:
        stretch, last_frame = _follow(file, start, size)
        found.append(stretch)
        start, tagged = _next_chain(file, stretch.end, size)
        if start < size and not tagged:  # the damage most likely starts inside the last frame
            stretch.end, stretch.frames, stretch.lost_bytes = last_frame, stretch.frames - 1, start - last_frame
    if not found:
        return [], False
    stated, frames = _stated_frames(file, found[0].start), sum(each.frames for each in found)
    broken_end, lost_bytes = _ends_badly(file, found[-1].end, size), sum(each.lost_bytes for each in found)
    missing = stated - frames
    # The stated count is exact, which the bytes are only at a constant bit rate.
    counted = stated and missing > 0 and not broken_end and all(each.lost_bytes for each in found[:-1])
    frame_bytes = lost_bytes / missing if counted else sum(each.end - each.start for each in found) / frames
    for each in found:
        each.lost_frames = max(1, round(each.lost_bytes / frame_bytes)) if each.lost_bytes else 0
    if abs(missing) <= _MISCOUNT:
        return found, False
    return found, broken_end or (missing > 0 and not lost_bytes)


def _follow(file: BinaryIO, start: int, size: int) -> tuple[Stretch, int]:
    """The frames from `start` on, and where the last of them starts."""
    at = last = start
    frames, seconds = 0, 0.0
    while (frame := _frame_at(file, at)) and at + frame[0] <= size:
        last, at, frames, seconds = at, at + frame[0], frames + 1, frame[1]
    return Stretch(start, at, frames, seconds), last


def _next_chain(file: BinaryIO, at: int, size: int) -> tuple[int, bool]:
    """Where frames start again, or else `size`; and whether a tag lies before them, as where files were joined."""
    file.seek(at)
    tagged = file.read(8).startswith(_TAGS)
    while at < size:
        file.seek(at)
        block, following = file.read(_BLOCK + 4), at + _BLOCK
        for found in _SYNC.finditer(block):
            if found[0] != b"\xff":  # a tag's picture can look like frames
                file.seek(at + found.start() + 6)
                length = sum((byte & 127) << 7 * place for place, byte in enumerate(reversed(file.read(4))))
                following, tagged = at + found.start() + 10 + length, True
                break
            if _is_chain(file, at + found.start(), size):
                return at + found.start(), tagged
        at = following
    return size, tagged


def _is_chain(file: BinaryIO, at: int, size: int) -> bool:
    lengths = set()
    for _ in range(_CHAIN):
        if not (frame := _frame_at(file, at)):
            return False
        at += frame[0]
        lengths.add(frame[1])
    return len(lengths) == 1 and at <= size


def _ends_badly(file: BinaryIO, end: int, size: int) -> bool:
    """Whether part of a frame follows the last whole one, or much that is no tag."""
    file.seek(max(end, size - 512))
    last = file.read()
    file.seek(end)
    rest = file.read(8)
    if rest.startswith(_TAGS):
        return False
    return rest.startswith(b"\xff") or (size - end > _PADDING and not any(tag in last for tag in _TAGS))


def _stated_frames(file: BinaryIO, start: int) -> int:
    """The count in a Xing or VBRI frame, with that frame itself. 0 if there is none."""
    file.seek(start)
    frame = file.read(64)
    for at in (13, 21, 36):  # after the side information, whose size depends on the version and the channels
        if frame[at : at + 4] in (b"Xing", b"Info") and frame[at + 7] & 1:
            count: int = struct.unpack_from(">I", frame, at + 8)[0]
            return count + bool(count)
    return struct.unpack_from(">I", frame, 50)[0] + 1 if frame[36:40] == b"VBRI" else 0


def _frame_at(file: BinaryIO, at: int) -> tuple[int, float] | None:
    """The bytes and seconds of the frame that starts there."""
    file.seek(at)
    header = file.read(7)
    if len(header) < 7 or header[0] != 255:
        return None
    if header[1] & 0xF6 != 0xF0:
        return _mpeg_frame(header[1], header[2])
    rate, size = header[2] >> 2 & 15, (header[3] & 3) << 11 | header[4] << 3 | header[5] >> 5
    return (size, 1024 * (1 + (header[6] & 3)) / _AAC_RATES[rate]) if rate < len(_AAC_RATES) and size > 7 else None


@functools.cache
def _mpeg_frame(second: int, third: int) -> tuple[int, float] | None:
    version, layer, speed, rate, padding = second >> 3 & 3, 4 - (second >> 1 & 3), third >> 4, third >> 2 & 3, third & 2
    if second < 0xE0 or version == 1 or layer == 4 or speed in (0, 15) or rate == 3:
        return None
    hertz = (44100, 48000, 32000)[rate] // {3: 1, 2: 2, 0: 4}[version]
    samples = 384 if layer == 1 else 576 if layer == 3 and version != 3 else 1152
    slot = 4 if layer == 1 else 1
    slots = samples * 125 * _KILOBITS[version == 3, layer][speed - 1] // (hertz * slot)
    return slot * (slots + bool(padding)), samples / hertz
