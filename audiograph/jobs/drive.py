"""Driving a graph over recordings: files one after another, or live sources side by side."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing

import attrs
import numpy as np
import torch

from audiograph.core.ends import Recording
from audiograph.core.errors import AudioWarning, InputError
from audiograph.core.results import Outputs, one_row
from audiograph.jobs.feed import Piece, ahead, pieces_with_faults
from audiograph.runtime.graph import Graph
from audiograph.runtime.offline import STEP_SAMPLES

_BATCH_SAMPLES, _SLACK_SAMPLES = 2**19, 2**13
_SORTED_FILES, _SORTED_SAMPLES = 64, 2**22
_WAITING_CHUNKS = 256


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


def drive_files(
    graph: Graph,
    recordings: Iterable[Recording],
    outputs: Sequence[str],
    chunk: int | None = None,
    read_ahead: bool = True,
) -> Generator[Result, None, None]:
    """Short recordings run in batches and long ones in blocks, unless each `chunk` is to take the live step."""
    plan = graph.route(outputs).plan
    size = chunk or (2**62 if plan.whole_clip else -(-STEP_SAMPLES // plan.block) * plan.block)
    streams = graph.streams(1, compiled=bool(chunk), outputs=outputs) if chunk or not plan.whole_clip else None
    feed = (piece for recording in recordings for piece in pieces_with_faults(recording, size))
    batch: list[Piece] = []
    done = 0
    with closing(ahead(feed, 16) if read_ahead else feed) as feed:
        for piece in feed:
            short = piece.last and not done and not chunk
            if not short or len(batch) == _SORTED_FILES or sum(len(each.samples) for each in batch) > _SORTED_SAMPLES:
                yield from _batched(graph, batch, outputs)
                batch = []
            if short or streams is None:
                batch.append(piece)
                continue
            done += len(piece.samples)
            if piece.last:
                rest = streams.finish(0, piece.samples)
                own = rest if done or not piece.error else {}
                yield Result(piece.recording, own, done / graph.sample_rate, piece.error, piece.faults)
                done = 0
            else:
                for start in range(0, len(piece.samples), size):
                    yield Result(piece.recording, streams.push(piece.samples[None, start : start + size]))
    yield from _batched(graph, batch, outputs)


def _batched(graph: Graph, waiting: list[Piece], outputs: Sequence[str]) -> Iterator[Result]:
    """Recordings of similar length share a batch. Their results come in the order that they were given."""
    order = sorted(range(len(waiting)), key=lambda index: -len(waiting[index].samples))
    found: dict[int, Outputs] = {}
    while order:
        longest = len(waiting[order[0]].samples)
        group = order[: max(1, _BATCH_SAMPLES // (longest + 1))]
        group = [index for index in group if len(waiting[index].samples) + _SLACK_SAMPLES >= 0.7 * longest]
        order, lengths = order[len(group) :], [len(waiting[index].samples) for index in group]
        audio = np.zeros((len(group), longest), np.float32)
        for row, index in zip(audio, group, strict=True):
            row[: len(waiting[index].samples)] = waiting[index].samples
        with torch.no_grad():
            together = graph(audio, lengths, outputs=outputs)
        found |= {index: one_row(together, row) for row, index in enumerate(group)}
    for index, piece in enumerate(waiting):
        own = found[index] if len(piece.samples) or not piece.error else {}
        yield Result(piece.recording, own, len(piece.samples) / graph.sample_rate, piece.error, piece.faults)


def drive_live(
    graph: Graph,
    recordings: Sequence[Recording],
    outputs: Sequence[str],
    stop: threading.Event,
    starting: Callable[[], None],
) -> Generator[Result, None, None]:
    """Each source is read on its own thread, and all share one batch. Setting `stop` flushes them all."""
    streams = graph.streams(len(recordings), outputs=outputs)  # first: no audio may wait for the model
    starting()
    arrived: queue.Queue[tuple[int, object]] = queue.Queue(_WAITING_CHUNKS + 8 * len(recordings))
    for slot, recording in enumerate(recordings):
        threading.Thread(target=_listen, args=(recording, slot, arrived, stop), daemon=True).start()
    done = dict.fromkeys(range(len(recordings)), 0)
    try:
        while done:
            chunks, ended = _collect(arrived, stop)
            if chunks:
                found = streams.push(chunks)
                for slot, samples in chunks.items():
                    done[slot] += len(samples)
                    yield Result(recordings[slot], one_row(found, slot))
            for slot, error in (dict.fromkeys(done) | ended if stop.is_set() else ended).items():
                if error is not None and not isinstance(error, InputError):
                    raise error
                yield Result(
                    recordings[slot], one_row(streams.finish(slot), slot), done.pop(slot) / graph.sample_rate, error
                )
    finally:
        stop.set()


def _listen(recording: Recording, slot: int, arrived: "queue.Queue[tuple[int, object]]", stop: threading.Event) -> None:
    try:
        for samples in recording.read():
            if stop.is_set():
                return
            arrived.put((slot, samples))
        arrived.put((slot, None))
    except Exception as error:
        arrived.put((slot, error))


def _collect(
    arrived: "queue.Queue[tuple[int, object]]", stop: threading.Event
) -> tuple[dict[int, np.ndarray], dict[int, Exception | None]]:
    """All that has arrived, after a short wait for the first: audio by slot, and the slots that have ended."""
    chunks: dict[int, list[np.ndarray]] = {}
    ended: dict[int, Exception | None] = {}
    try:
        for count in range(arrived.maxsize):
            slot, item = arrived.get(block=not count and not stop.is_set(), timeout=0.1)
            if isinstance(item, np.ndarray):
                chunks.setdefault(slot, []).append(item)
            else:
                ended[slot] = item if isinstance(item, Exception) else None
    except queue.Empty:
        pass
    return {slot: np.concatenate(own) for slot, own in chunks.items()}, ended
