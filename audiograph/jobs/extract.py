"""From a dataset to a feature store."""

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import filelock
import torch

from audiograph.core.errors import AudiographError, StaleWeightsError, counted, suggest
from audiograph.core.files import stamp, write_text
from audiograph.core.progress import Progress, unwatched
from audiograph.data.dataset import Clip, as_dataset
from audiograph.data.folders import STORE_FILE, find_files, is_audio, is_store, matches_glob
from audiograph.data.reading import NoLabels, as_heard, read_dataset, require_marks_inside
from audiograph.data.store import FORMAT, FeatureStore, clip_row
from audiograph.data.table import write_csv
from audiograph.graph.node import Node
from audiograph.graph.plan import needed_parts
from audiograph.jobs.shards import extract_shard
from audiograph.jobs.workers import spread
from audiograph.pipeline.model import save_model
from audiograph.pipeline.resolve import PipelineLike
from audiograph.runtime.graph import Graph, load

_SHARD_FILES, _SHARD_BYTES = 128, 2**27
log = logging.getLogger(__name__)


def extraction_graph(pipeline: PipelineLike, settings: Mapping[str, Any], device: str) -> Graph:
    """Seeded, so that nodes without trained weights are the same when a run resumes."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        try:
            return load(pipeline, settings, device=device)
        except StaleWeightsError:
            log.warning("The inherited weights do not fit this variant, so its nodes are extracted untrained.")
            return load(pipeline, settings, device=device, weights=False)


def extract(
    graph: Graph,
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    node: str | None = None,
    label_column: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: Progress = unwatched,
) -> FeatureStore:
    """Write the frames of `node`, by default the frontend, for every recording into the feature store `out`.

    What is there already and still current is kept. `workers` is the number of processes, and `ray` a cluster's
    address.
    """
    folder, node = Path(out).absolute(), _chosen(graph.eval(), node)
    if is_store(Path(dataset)):
        raise AudiographError(f"{dataset} is a feature store. `extract` reads recordings.")
    try:
        clips = read_dataset(dataset, graph.pipeline.registry, label_column)
    except NoLabels:
        if not (clips := _unlabelled(dataset)):
            raise
        log.warning("No labels were found, so the store has none.")
    clips = as_heard(clips, graph.pipeline.nodes[graph.pipeline.source].instance)
    if any(part.node.eager for part in needed_parts(graph.parts, [node])):
        workers = 1  # another library's model has threads of its own, which a fork would not copy
    _claim(folder)
    try:
        with filelock.FileLock(folder / ".lock", timeout=2):
            _fill(
                graph,
                node,
                clips,
                folder,
                partial(spread, workers=workers, ray=ray, gpus=graph.device.type == "cuda"),
                progress,
            )
    except filelock.Timeout as error:
        raise AudiographError(f"Another process is extracting into {folder}.") from error
    return FeatureStore(folder)


def _unlabelled(dataset: str | os.PathLike[str]) -> list[Clip]:
    path, skip = Path(dataset), as_dataset(dataset).skip
    if path.is_file():
        return [Clip(path, ())] if is_audio(path.name) else []
    names = filter(is_audio, find_files(path))
    return [Clip(path / name, ()) for name in names if not matches_glob(name, skip, path)]


def _chosen(graph: Graph, node: str | None) -> str:
    """By default the frontend of a classifier, and the output of any other pipeline."""
    pipeline, names = graph.pipeline, graph.pipeline.named(Node)
    if node is None:
        outputs = [name for name in pipeline.outputs if name in names]
        first = pipeline.frontends
        candidates = first if {*outputs} & {*pipeline.heads} else outputs
        if len(candidates) != 1:
            raise AudiographError(f"Say which node to extract with --node. {suggest('', names)}")
        node = candidates[0]
    if node not in names:
        raise AudiographError(f"There is no node `{node}` with frames. {suggest(node, names)}")
    if {*graph.untrained.names()} & {*graph.pipeline.heads} & graph.pipeline.upstream([node]):
        graph.ready()
    return node


def _claim(folder: Path) -> None:
    if folder.is_file():
        raise AudiographError(f"{folder} is a file. `--out` names a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if not is_store(folder) and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise AudiographError(f"{folder} holds other files, and is no feature store. Choose another --out.")
    if is_store(folder) and b'"format": %d,' % FORMAT not in (folder / STORE_FILE).read_bytes()[:64]:
        FeatureStore(folder)  # says that it is newer, or not ours


def _fill(graph: Graph, node: str, clips: Sequence[Clip], folder: Path, spread: Any, progress: Progress) -> None:
    spec = graph.nodes[node].output
    index: dict[str, Any] = {"format": FORMAT, "node": node, "shape": spec.shape, "sample_rate": spec.sample_rate}
    index |= {"rate": str(spec.rate), "origin": str(spec.origin), "fingerprint": graph.fingerprint([node])}
    write_text(folder / STORE_FILE, json.dumps(index))  # without its recordings, the store is unfinished
    for left in folder.rglob(".*.partial"):
        left.unlink()
    save_model(graph.pipeline, folder / "model", {}, (), only=graph.pipeline.upstream([node]))
    groups = list(_shards([attrs.evolve(clip, path=clip.path.absolute()) for clip in clips]))
    jobs = [(own, folder / f"shard-{n:05}.npy") for n, own in enumerate(groups)]
    rows, kept, done = [], 0, 0
    results = spread(partial(extract_shard, graph, node, index["fingerprint"]), jobs)
    for own, (found, reused) in zip(groups, results, strict=True):
        for clip, place in zip(own, found, strict=True):
            if "error" in place:
                log.error("%s", place["error"])
            else:
                require_marks_inside(clip, place["seconds"])
                rows.append(clip_row(clip, place["seconds"]) | place)
        kept, done = kept + reused, done + len(own)
        progress("extracting", done, len(clips))
    if not rows:
        raise AudiographError("None of the audio could be read.")
    for path in folder.glob("shard-*"):
        if path.name[6:11].isdecimal() and int(path.name[6:11]) >= len(jobs):
            path.unlink()
    _write_tables(folder, rows)
    write_text(folder / STORE_FILE, json.dumps(index | {"recordings": rows}))
    counts = counted(len(rows), "recording"), counted(len(jobs), "shard"), kept
    log.info("`%s` of %s is in %s; %d were already up to date.", node, *counts)


def _shards(clips: Sequence[Clip]) -> Iterator[list[Clip]]:
    group: list[Clip] = []
    size = 0
    for clip in clips:
        group.append(clip)
        size += (stamp(clip.path) or [0])[0]
        if len(group) == _SHARD_FILES or size >= _SHARD_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _write_tables(folder: Path, rows: Sequence[dict[str, Any]]) -> None:
    names = ("fold", "split", "source", "shard", "start", "frames", "seconds")
    manifest = ([row["file"], ",".join(row["labels"]), *(row[name] for name in names)] for row in rows)
    write_csv(folder / "manifest.csv", ["file", "label", *names], manifest)
    events = ([row["file"], *mark[:3]] for row in rows for mark in row["marks"] or ())
    write_csv(folder / "events.csv", ["file", "label", "onset", "offset"], events)
