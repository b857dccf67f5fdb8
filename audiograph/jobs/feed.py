"""Recordings as chunks of a chosen size, read ahead on a thread so that decoding overlaps computing."""

import queue
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from audiograph.core.ends import Recording, Samples, Source
from audiograph.core.errors import AudiographError, AudioWarning, InputError
from audiograph.core.faults import collecting
from audiograph.pipeline.build import Pipeline
from audiograph.pipeline.convert import structure

T = TypeVar("T")


@attrs.frozen
class Piece:
    recording: Recording
    samples: Samples
    last: bool = False
    error: InputError | None = None  # why the recording ends here
    faults: tuple[AudioWarning, ...] = ()


def recordings(pipeline: Pipeline, inputs: Sequence[str], given: Mapping[str, Any]) -> list[Recording]:
    """Inputs replace the declared source by one that reads them, which keeps the options that it accepts.

    `given` holds further options, from the user's command.
    """
    declared = pipeline.parts[pipeline.source].instance
    offers = (offer.value for offers in pipeline.registry.offers("node").values() for offer in offers)
    kinds = sorted({kind: None for kind in (type(declared), *offers) if issubclass(kind, Source)}, key=lambda k: k.rank)
    names: dict[Any, list[str]] = {} if inputs else {type(declared): []}
    for name in inputs:
        kind = next((kind for kind in kinds if kind.accepts(name)), None)
        if kind is None:
            raise AudiographError("No installed source reads that kind of input. `audiograph nodes` lists them.")
        names.setdefault(kind, []).append(name)
    for option in given:
        if not any(option in attrs.fields_dict(kind.Config) for kind in names):
            raise AudiographError(f"The option `{option}` does not apply to this input.")
    options, found = attrs.asdict(declared.config, recurse=False) | dict(given), []
    for kind, own in names.items():
        config = structure(kind.Config, {k: v for k, v in options.items() if k in attrs.fields_dict(kind.Config)})
        found += kind(config).recordings(own)
    return found


def paced(recording: Recording, sample_rate: int, size: int) -> Recording:
    """The recording as a live one, in chunks of `size` that arrive when they would have been recorded."""

    def read() -> Iterator[Samples]:
        began, done = time.monotonic(), 0
        for chunk in recording.read():
            for start in range(0, len(chunk), size):
                done += len(part := chunk[start : start + size])
                time.sleep(max(0, began + done / sample_rate - time.monotonic()))
                yield part

    return recording if recording.live else attrs.evolve(recording, read=read, live=True)


def pieces(recording: Recording, size: int) -> Iterator[Piece]:
    """Whole multiples of `size` samples, and then the rest."""
    held: list[Samples] = [np.zeros(0, np.float32)]
    count, error = 0, None
    try:
        for chunk in recording.read():
            held.append(chunk)
            count += len(chunk)
            if count >= size:
                joined, whole = np.concatenate(held), count // size * size
                held, count = [joined[whole:]], count - whole
                yield Piece(recording, joined[:whole])
    except InputError as failure:
        error = failure
    yield Piece(recording, np.concatenate(held), last=True, error=error)


def pieces_with_faults(recording: Recording, size: int) -> Iterator[Piece]:
    """The last piece holds the faults that reading met, in place of warnings."""
    faults: list[AudioWarning] = []
    for piece in collecting(pieces(recording, size), faults):
        yield attrs.evolve(piece, faults=tuple(faults)) if piece.last else piece


def ahead(items: Iterable[T], depth: int = 2) -> Generator[T, None, None]:
    """The same items, with up to `depth` made ahead on a thread."""
    ready: queue.Queue[tuple[bool, Any]] = queue.Queue(depth)
    stopped = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((True, item))
                if stopped.is_set():
                    return
            ready.put((False, None))
        except BaseException as error:
            ready.put((False, error))

    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while (entry := ready.get())[0]:
            yield entry[1]
        if entry[1] is not None:
            raise entry[1]
    finally:
        stopped.set()
        while not ready.empty():
            ready.get_nowait()
        thread.join(1)  # a thread that is still inside a decoder can crash the interpreter's exit
