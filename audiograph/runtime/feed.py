"""Recordings as chunks of a chosen size, read ahead on a thread so that decoding overlaps computing."""

import queue
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from audiograph.errors import AudiographError, InputError
from audiograph.graph.ends import Recording, Samples, Source
from audiograph.pipeline.build import Pipeline

T = TypeVar("T")


@attrs.frozen
class Piece:
    recording: Recording
    samples: Samples
    last: bool = False
    error: InputError | None = None  # why the recording ends here


def recordings(pipeline: Pipeline, inputs: Sequence[str]) -> Iterator[Recording]:
    """Inputs replace the declared source by one that reads them, which keeps the options that it accepts."""
    declared = pipeline.parts[pipeline.source].instance
    if not inputs:
        return declared.recordings([])
    offers = (offer.value for offers in pipeline.registry.offers("node").values() for offer in offers)
    kinds = [type(declared), *(kind for kind in offers if issubclass(kind, Source))]
    names: dict[Any, list[str]] = {}
    for name in inputs:
        kind = next((kind for kind in kinds if kind.accepts(name)), None)
        if kind is None:
            raise AudiographError("No installed source reads that kind of input. `audiograph nodes` lists them.")
        names.setdefault(kind, []).append(name)
    options = attrs.asdict(declared.config, recurse=False)
    sources = {
        kind: kind(kind.Config(**{k: v for k, v in options.items() if k in attrs.fields_dict(kind.Config)}))
        for kind in names
    }
    return (recording for kind, source in sources.items() for recording in source.recordings(names[kind]))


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
