"""Finding the stretches that are most like an example."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from threadpoolctl import threadpool_limits

from audiograph.core.errors import AudiographError
from audiograph.core.events import Event, Events
from audiograph.core.progress import Progress, unwatched
from audiograph.core.sink import Sink, Target
from audiograph.core.source import Recording
from audiograph.core.spec import Spec
from audiograph.data.folders import is_store
from audiograph.data.store import FeatureStore
from audiograph.jobs import feed
from audiograph.jobs.output_files import OutputFiles, file_id
from audiograph.jobs.stores import require_fitting_store
from audiograph.runtime.graph import Graph
from audiograph.streaming.model import Model
from audiograph.survey import shards
from audiograph.survey.embedding import Embedding, usual_nodes
from audiograph.survey.examples import named_clips, queries, read_examples
from audiograph.survey.likeness import Whitening
from audiograph.survey.names import Named, listed
from audiograph.survey.ranking import Hit, best_hits

_TABLES = {".csv": "csv", ".jsonl": "jsonl"}
MOST_HITS = 10_000
log = logging.getLogger(__name__)


def search(
    graph: Model,
    examples: Named | Sequence[Named],
    inputs: Named | Sequence[Named],
    *,
    top: int = 50,
    out: Named | None = None,
    label: str | None = None,
    node: str | None = None,
    overwrite: bool = False,
    progress: Progress = unwatched,
) -> list[Hit]:
    """The `top` stretches that are most like the examples of each label, the best first. They do not overlap.

    An example is `"call.wav"`, `"call.wav@1.2-2.0"`, a label table or a folder. `label` makes them all one sound of
    that name. `inputs` are files, folders and globs, or one feature store. `out` is a .csv or a .jsonl to write.
    """
    examples, names = listed(examples), [os.fspath(name) for name in listed(inputs)]
    if not 1 <= top <= MOST_HITS:
        raise AudiographError(f"--top must be from 1 to {MOST_HITS:,}.")
    if label is not None and not label.strip():
        raise AudiographError("--label needs a name.")
    read = frozenset(file_id(path) for path in (*examples, *names) if os.path.exists(path))
    files = OutputFiles(read, live=False, repeatable=True, overwrite=overwrite)
    if out is not None:
        files.require_free(Path(out), kind := _table_kind(graph, Path(out)))

    store = _open_store(graph, names)
    embedding = Embedding(graph, _nodes(graph, node, store))
    recordings = [] if store else _recordings(graph, names)
    heard = list(read_examples(named_clips(examples, graph.pipeline, label), graph.sample_rate, graph.channels))
    log.info("Comparing the frames of %s.", " and ".join(f"`{name}`" for name in embedding.nodes))
    if store:
        sample, searched = shards.of_store(embedding, store, progress)
    else:
        sample, searched = shards.of_recordings(embedding, recordings, progress)
    mean = sample.mean(0, dtype=np.float64).astype(np.float32)
    # NumPy's own threads would go on spinning, on the cores that the model needs.
    with ThreadPoolExecutor(1) as beside, threadpool_limits(1, "blas"):
        whitening = beside.submit(Whitening, sample, mean, embedding.sizes)
        hits = best_hits(queries(heard, embedding, mean), searched, embedding, whitening.result(), top)
    if out is not None:
        with files.open(Path(out), kind) as file:
            write_hits(graph, hits, kind, file, recordings)
    return hits


def write_hits(
    graph: Model, hits: Sequence[Hit], kind: Any, file: BinaryIO, recordings: Sequence[Recording] = ()
) -> None:
    """Through a sink of this `kind`. A hit has a time of day if its recording is there and has a start."""
    if not recordings and (present := {name for hit in hits if os.path.isfile(name := _file_of(hit))}):
        recordings = feed.recordings(graph.pipeline, list(present), {})
    starts = {name: each.start for each in recordings for name in (each.name, str(each.path))}
    labels = Spec.audio(graph.sample_rate).with_(labels=tuple({hit.label for hit in hits}))
    sink = kind(kind.Config(), {"hits": labels}, Target(file, None, live=False, recordings=len(hits)))
    sink.write(Recording("", lambda: iter(())), {})  # a table without hits still has its header
    for hit in hits:
        recording = Recording(hit.file, lambda: iter(()), start=starts.get(_file_of(hit)))
        sink.write(recording, {"hits": Events([([], [Event(hit.label, hit.onset, hit.offset, hit.score)])])})
    sink.close()


def _file_of(hit: Hit) -> str:
    return hit.file if os.path.exists(hit.file) else hit.file.rpartition("#")[0]


def _table_kind(graph: Model, out: Path) -> Any:
    if out.suffix.lower() not in _TABLES or out.is_dir():
        raise AudiographError(f"{out}: hits are written to a .csv or a .jsonl file.")
    return graph.pipeline.registry.subclasses(Sink)[_TABLES[out.suffix.lower()]]


def _open_store(graph: Model, names: Sequence[str]) -> FeatureStore | None:
    if not any(is_store(Path(name)) for name in names):
        return None
    if len(names) > 1:
        raise AudiographError("A feature store is searched on its own, without other inputs.")
    if not isinstance(graph, Graph):
        raise AudiographError("An exported model cannot search a feature store. Name the pipeline that extracted it.")
    store = FeatureStore(names[0])
    require_fitting_store(store, graph)
    return store


def _nodes(graph: Model, chosen: str | None, store: FeatureStore | None) -> list[str]:
    pipeline = graph.pipeline
    if store is None:
        return [chosen] if chosen else usual_nodes(pipeline)
    if chosen is None:
        is_spectrogram = store.node in pipeline.frontends or pipeline.nodes[store.node].instance.output.hertz
        is_read = any(store.node in pipeline.nodes[name].inputs for name in pipeline.tensor_nodes)
        usual = usual_nodes(pipeline) if is_spectrogram and is_read else [store.node]
        return usual if all(store.node in pipeline.upstream([name]) for name in usual) else [store.node]
    if chosen in pipeline.nodes and store.node not in pipeline.upstream([chosen]):
        raise AudiographError(f"{store.folder} holds `{store.node}`, from which `{chosen}` cannot be computed.")
    return [chosen]


def _recordings(graph: Model, names: Sequence[str]) -> list[Recording]:
    recordings = feed.recordings(graph.pipeline, names, {})
    if any(recording.live for recording in recordings):
        raise AudiographError("`search` reads files, folders and feature stores, and no live input.")
    return recordings
