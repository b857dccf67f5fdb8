"""From pieces of audio to results: files one after another, or live sources side by side."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import attrs
import numpy as np

from audiograph.core.ends import Recording
from audiograph.core.errors import AudioWarning, InputError
from audiograph.core.results import Outputs, one_row
from audiograph.jobs.feed import Piece, ahead, pieces

if TYPE_CHECKING:
    from audiograph.runtime.graph import Graph
    from audiograph.streaming.streams import Streams

_PIECES_AHEAD = 16
_BATCH_SAMPLES, _SLACK_SAMPLES = 2**19, 2**13
_SORTED_FILES, _SORTED_SAMPLES = 64, 2**22
_WHOLE_FILE = 2**62  # samples


@attrs.frozen
class Result:
    """A recording's next outputs, each a batch of one. Its last result has its length in `seconds`.

    A file's last result also has the `faults` that reading it met. Nobody has been told of them yet.
    """

    recording: Recording
    outputs: Outputs
    seconds: float | None = None
    error: InputError | None = None
    faults: tuple[AudioWarning, ...] = ()


def drive_live(streams: "Streams", arrivals: Iterable[dict[int, Piece]]) -> Generator[Result, None, None]:
    """The pieces that have arrived together, by slot, share one step."""
    for arrived in arrivals:
        chunks = {slot: piece.samples for slot, piece in arrived.items() if len(piece.samples)}
        together = streams.push(chunks) if chunks else {}
        for slot, piece in arrived.items():
            if slot in chunks:
                yield Result(piece.recording, one_row(together, slot))
            if piece.last:
                rest = one_row(streams.finish(slot), slot)
                yield Result(piece.recording, rest, piece.end / streams.sample_rate, piece.error)


def drive_chunks(
    graph: "Graph", recordings: Iterable[Recording], outputs: Sequence[str], size: int
) -> Generator[Result, None, None]:
    """Files through the live step, `size` samples at a time."""
    streams = graph.streams(1, outputs=outputs)
    with closing(_file_pieces(recordings, size, read_ahead=True)) as feed:
        for piece in feed:
            yield from _streamed(streams, piece, size)


def drive_files(
    graph: "Graph", recordings: Iterable[Recording], outputs: Sequence[str], read_ahead: bool = True
) -> Generator[Result, None, None]:
    """Files as fast as they go, in PyTorch: short ones in batches, and long ones in blocks."""
    from audiograph.runtime.offline import STEP_SAMPLES

    plan = graph.route(outputs).plan
    size = _WHOLE_FILE if plan.whole_clip else math.ceil(STEP_SAMPLES / plan.block) * plan.block
    streams = None if plan.whole_clip else graph.streams(1, compiled=False, outputs=outputs)
    short: list[Piece] = []
    with closing(_file_pieces(recordings, size, read_ahead)) as feed:
        for piece in feed:
            is_whole = piece.last and not piece.start
            if not is_whole or len(short) == _SORTED_FILES or sum(each.end for each in short) > _SORTED_SAMPLES:
                yield from _batched(graph, short, outputs)
                short = []
            if is_whole or streams is None:
                short.append(piece)
            else:
                yield from _streamed(streams, piece, size)
    yield from _batched(graph, short, outputs)


def _file_pieces(recordings: Iterable[Recording], size: int, read_ahead: bool) -> Generator[Piece, None, None]:
    feed = (piece for recording in recordings for piece in pieces(recording, size))
    return ahead(feed, _PIECES_AHEAD) if read_ahead else feed


def _streamed(streams: "Streams", piece: Piece, size: int) -> Iterator[Result]:
    if piece.last:
        yield _last_result(piece, streams.finish(0, piece.samples), streams.sample_rate)
        return
    for start in range(0, len(piece.samples), size):
        yield Result(piece.recording, streams.push(piece.samples[None, start : start + size]))


def _batched(graph: "Graph", files: list[Piece], outputs: Sequence[str]) -> Iterator[Result]:
    """Files of similar length share a batch. Their results come in the order that they were given."""
    import torch

    longest_first = sorted(range(len(files)), key=lambda index: -files[index].end)
    found: dict[int, Outputs] = {}
    while longest_first:
        longest = files[longest_first[0]].end
        group = longest_first[: max(1, _BATCH_SAMPLES // (longest + 1))]
        group = [index for index in group if files[index].end + _SLACK_SAMPLES >= 0.7 * longest]
        del longest_first[: len(group)]
        audio = np.zeros((len(group), longest), np.float32)
        for row, index in enumerate(group):
            audio[row, : files[index].end] = files[index].samples
        with torch.no_grad():
            together = graph(audio, [files[index].end for index in group], outputs=outputs)
        found |= {index: one_row(together, row) for row, index in enumerate(group)}
    for index, piece in enumerate(files):
        yield _last_result(piece, found[index], graph.sample_rate)


def _last_result(piece: Piece, outputs: Outputs, sample_rate: int) -> Result:
    """A file that could not be read at all has no outputs, so that no sink takes it for silence."""
    is_unread = piece.error is not None and not piece.end
    return Result(piece.recording, {} if is_unread else outputs, piece.end / sample_rate, piece.error, piece.faults)
