"""AVI has no timestamps. FFmpeg counts the packets that it finds, so only the file's index shows a lost one."""

from collections.abc import Iterator
from typing import Any

_CHUNK_HEADER = 8  # bytes


def placed_by_index(packets: Iterator[Any], track: Any) -> Iterator[Any]:
    """The packets of a track, with their times moved past the lost ones."""
    indexed, lost = _indexed_times(track), 0
    for packet in packets:
        if packet.pts is not None:
            lost = max(lost, indexed.get(packet.pos, 0) - packet.pts)
            packet.pts += lost
        yield packet


def _indexed_times(track: Any) -> dict[int, int]:
    """In the track's ticks, by position in the file. Where all samples have one size, the index counts bytes."""
    entries = track.index_entries
    counts_bytes = len(entries) > 1 and entries[1].timestamp - entries[0].timestamp == entries[0].size
    per_tick = round(track.time_base * (track.codec_context.bit_rate or 0) / 8) if counts_bytes else 1
    return {entry.pos + _CHUNK_HEADER: entry.timestamp // per_tick for entry in entries} if per_tick else {}
