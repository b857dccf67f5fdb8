"""From a pipeline's source to its sinks."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import torch

from audiograph.errors import AudiographError
from audiograph.graph.duration import Duration
from audiograph.graph.ends import Sink
from audiograph.graph.results import Outputs
from audiograph.runtime.feed import Piece, ahead, pieces, recordings
from audiograph.runtime.graph import Graph
from audiograph.runtime.offline import STEP_SAMPLES
from audiograph.runtime.outlets import choose_outlets, open_sinks
from audiograph.runtime.streams import Streams

log = logging.getLogger(__name__)


def run(
    graph: Graph,
    inputs: Sequence[str | os.PathLike[str]] = (),
    *,
    out: str | os.PathLike[str] | None = None,
    format: str | None = None,
    chunk: str | None = None,
) -> list[str]:
    """Run recordings into the sinks, and return a message for each that failed.

    With a `chunk` such as `"10ms"`, the audio is pushed through the live step in pieces of that length.
    """
    graph.require_trained()
    path = None if out is None else Path(out)
    names = [os.fspath(name) for name in inputs]
    if path is not None and any(Path(name).resolve() == path.resolve() for name in names):
        raise AudiographError(f"{path} is also an input. Choose another `--out`.")
    outlets = choose_outlets(graph.pipeline, path, format)
    outputs = list(dict.fromkeys(name for outlet in outlets for name in outlet.inputs))
    plan = graph.route(outputs).plan
    size = (
        plan.edges[plan.source].spec.frames(Duration(chunk)) if chunk else -(-STEP_SAMPLES // plan.block) * plan.block
    )
    found = recordings(graph.pipeline, names)
    streams = graph.streams(1, compiled=bool(chunk), outputs=outputs) if chunk or not plan.whole_clip else None
    feed = ahead(piece for recording in found for piece in pieces(recording, size if streams else 2**62))

    failures, heard = [], False
    with closing(feed), open_sinks(graph.pipeline, outlets, path, live=bool(chunk)) as sinks:
        for piece in feed:
            name = piece.recording.name
            heard = heard or len(piece.samples) > 0 or piece.error is None
            if heard:
                for results in _results(graph, streams, outputs, piece, size):
                    _write(sinks, name, results)
            if piece.last and heard:
                for sink in sinks:
                    sink.end(name)
                heard = False
            if piece.error is not None:
                log.error("%s", piece.error)
                failures.append(str(piece.error))
    return failures


def _results(graph: Graph, streams: Streams | None, outputs: list[str], piece: Piece, size: int) -> Iterator[Outputs]:
    if streams is None:
        with torch.no_grad():
            whole = graph(piece.samples[None], outputs=outputs)
        yield whole
    elif piece.last:
        yield streams.finish(0, piece.samples)
    else:
        for start in range(0, len(piece.samples), size):
            yield streams.push({0: piece.samples[start : start + size]})


def _write(sinks: list[Sink], recording: str, outputs: Outputs) -> None:
    for sink in sinks:
        sink.write(recording, {name: outputs[name] for name in sink.sources})
    sinks[0].file.flush()
