"""The pages of an Ogg file. Decoders skip a lost one without a word, and libsndfile reads only a chain's first link."""

import itertools
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import attrs

from audiograph.core.errors import InputError
from audiograph.data.audio.excerpt import Range

_HEADER = struct.Struct("<5sBqIIIB")
_CAPTURE = b"OggS\0"
_CONTINUES, _BEGINS, _ENDS = 1, 2, 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_MOST_BAD_PAGES = 1000  # in a row
_SLACK = 720  # samples by which a page's position may run ahead
# The samples in an Opus frame, by the top five bits of its packet (RFC 6716, section 3.1).
_OPUS_FRAME = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4


class _Page(NamedTuple):
    start: int
    end: int
    flags: int
    granule: int  # the samples up to the last packet that ends here, or -1 if none does
    serial: int
    number: int
    segments: bytes
    body: bytes


@attrs.define
class Run:
    """Pages of audio that follow each other without a loss."""

    start: int
    end: int
    first_end: int = 0  # where the first page with a granule position ends
    first_granule: int = 0
    last_granule: int = 0
    after_loss: bool = True


@attrs.define
class Link:
    """A recording with headers of its own. A radio dump has one for each song."""

    start: int
    end: int
    headers: Range | None  # None if they are lost
    streams: set[int]
    runs: list[Run] = attrs.Factory(list)
    ended: bool = False
    skips: bool = False  # whether its positions run ahead of its packets


def links(file: BinaryIO, name: str) -> list[Link]:
    found: list[Link] = []
    before, identity = None, b""
    for page in _pages(file, name):
        begins = bool(page.flags & _BEGINS)
        if before is None or (not before.flags & _BEGINS if begins else page.serial not in found[-1].streams):
            found.append(Link(page.start, page.end, (page.start, page.end) if begins else None, {page.serial}))
            identity = page.body
        elif begins:
            found[-1].streams.add(page.serial)
        else:
            _extend(found[-1], page, before, identity)
        found[-1].end, found[-1].ended, before = page.end, bool(page.flags & _ENDS), page
    return found


def _extend(link: Link, page: _Page, before: _Page, identity: bytes) -> None:
    follows = page.number == before.number + 1
    if link.headers and not link.runs and page.granule == 0:
        link.headers = link.start, page.end
    elif link.headers and (link.runs or page.granule > 0):
        if not link.runs:  # the first page of a dump has a high number, but nothing lies before it
            link.runs.append(Run(link.headers[1], page.end, after_loss=not follows and page.start > before.end))
        elif not follows:
            link.runs.append(Run(page.start, page.end))
        run = link.runs[-1]
        run.end = page.end
        if page.granule > 0 and not run.first_end:
            run.first_end, run.first_granule = page.end, page.granule
        elif page.granule > 0:
            link.skips = link.skips or _skips(page, page.granule - run.last_granule - _SLACK, identity)
        run.last_granule = page.granule if page.granule > 0 else run.last_granule


def _skips(page: _Page, samples: int, identity: bytes) -> bool:
    """Whether the packets that end on a page cannot hold so many samples. `identity` is the codec's first header."""
    packets = len(page.segments) - page.segments.count(255)
    if identity.startswith(b"\x01vorbis") and len(identity) > 28:
        return samples > packets * 2 ** (identity[28] >> 4) // 2
    if not identity.startswith(b"OpusHead") or samples <= packets * _opus_samples(page.body[:2]):
        return False
    ends = itertools.accumulate(page.segments)
    starts = [0, *(end for end, size in zip(ends, page.segments, strict=True) if size < 255)][:packets]
    held = [_opus_samples(page.body[start : start + 2]) for start in starts]
    return samples > (5760 + sum(held[1:]) if page.flags & _CONTINUES else sum(held))


def _opus_samples(packet: bytes) -> int:
    first, second = packet.ljust(2, b"\0")
    return _OPUS_FRAME[first >> 3] * (1, 2, 2, second & 63)[first & 3]


def _pages(file: BinaryIO, name: str) -> Iterator[_Page]:
    """Those whose checksum is right."""
    at, bad = 0, 0
    file.seek(0)
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        capture, flags, granule, serial, number, checksum, count = _HEADER.unpack(header)
        segments = file.read(count)
        body = file.read(sum(segments))
        if capture == _CAPTURE and _checksum(header[:22] + b"\0\0\0\0" + header[26:] + segments + body) == checksum:
            start, at, bad = at, at + len(header) + count + len(body), 0
            yield _Page(start, at, flags, granule, serial, number, segments, body)
        elif (bad := bad + 1) > _MOST_BAD_PAGES:
            raise InputError(f"{name}: it is damaged: more than {_MOST_BAD_PAGES} pages in a row are bad.")
        else:
            at = file.seek(_next_page(file, at + 1))


def _checksum(page: bytes) -> int:
    """Ogg's CRC-32 is zlib's with every bit mirrored, and without the inversions."""
    crc = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(crc.to_bytes(4, "little").translate(_MIRRORED), "big")


def _next_page(file: BinaryIO, at: int) -> int:
    while True:
        file.seek(at)
        block = file.read(2**14)
        if (found := block.find(_CAPTURE)) >= 0 or len(block) < 2**14:
            return at + (found if found >= 0 else len(block))
        at += len(block) - len(_CAPTURE)
