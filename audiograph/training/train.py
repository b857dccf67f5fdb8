"""From a pipeline and a dataset to a model folder."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch

from audiograph.core.errors import AudiographError, counted
from audiograph.core.progress import Progress, unwatched
from audiograph.core.registry import Registry, installed
from audiograph.data.dataset import Clip, as_dataset
from audiograph.data.fingerprints import dataset_fingerprint
from audiograph.data.reading import as_heard, labels_of
from audiograph.data.splits import Fold
from audiograph.pipeline.build import instance_of, outline
from audiograph.pipeline.fingerprint import fingerprint
from audiograph.pipeline.model import save_model
from audiograph.pipeline.resolve import PipelineLike, resolve
from audiograph.runtime.graph import Graph, load
from audiograph.runtime.untrained import Untrained
from audiograph.training.adding import Addition
from audiograph.training.boost import boosted
from audiograph.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from audiograph.training.few import held_out_by_default, presumed_background, sparing
from audiograph.training.fit import Fit, steps_for
from audiograph.training.fresh import claimed, fresh_graph, require_free
from audiograph.training.launch import on_any_workers
from audiograph.training.lessons import draws_of, fit_heads, load_targets, load_training, recordings_in
from audiograph.training.loader import open_loader
from audiograph.training.shortcuts import shortcuts
from audiograph.training.targets import read_targets
from audiograph.training.team import current_team
from audiograph.training.transfer import start_from
from audiograph.training.validation import Validation, score_heads, with_chosen_thresholds

log = logging.getLogger(__name__)


@on_any_workers
def train(
    pipeline: PipelineLike,
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    set: Mapping[str, Any] | None = None,
    *,
    fold: Fold = None,
    init: PipelineLike | None = None,
    add: bool = False,
    labels: Sequence[str] = (),
    label_column: str | None = None,
    overwrite: bool = False,
    device: str = "cpu",
    ray: str | None = None,
    workers: int | None = None,
    registry: Registry | None = None,
    progress: Progress = unwatched,
) -> Graph:
    """Train on `dataset`, write the model folder `out`, and return the model. The same call resumes a killed run.

    `set` changes options, as in `{"train.steps": 500}`. `fold` is held out: by default the test split, or else a fifth,
    and nothing with `"none"`. `init` is a model whose weights to start from, or `"none"` for random ones. `labels`
    keeps only those labels, and `add` keeps the model's own beside them, with their scores unchanged.
    `progress(what, done, total, note)` is called as the work goes on. `ray` is the address of
    a Ray cluster on which to train with so many `workers`. Under `torchrun`, its workers train together.
    """
    folder, registry = Path(out), registry or installed()
    require_free(folder, overwrite)
    written = outline(resolve(pipeline, set or {}, registry))
    source, settings = instance_of(written.nodes[written.source], {}), written.recipe.settings
    targets = read_targets(written, dataset, label_column)
    labelled = [clip for clips in targets.clips.values() for clip in clips]
    targets = targets.with_folds() if isinstance(fold, int) else targets  # of all the labels, as `eval` deals them
    targets = targets.keeping(labels)
    fold_used = "none" if fold is None and targets.is_unlabelled else fold
    rest, held = held_out_by_default(targets) if fold_used is None else targets.hold_out(fold_used)
    with torch.random.fork_rng([]), ExitStack() as held_open:
        wiring = shortcuts(pipeline, set or {}, dataset, registry)
        changes = {**(set or {}), **targets.columns(written), **wiring}
        graph = fresh_graph(pipeline, changes, targets.labels(source, labels), device, registry)
        untrained = Untrained(graph.pipeline)
        if add and init is not None:
            raise AudiographError("--add starts from the model's own weights, so it takes no --init.")
        addition = Addition(pipeline, set or {}, wiring, graph) if add else None
        start = start_from(init, graph)
        training, validating = sparing(*rest.without_anomalies().split_validation(settings.validation))
        for head, clips in training.clips.items():
            with graph.using_head(head):
                _require_labels(graph, as_heard(clips, source))
            _require_in_range(graph, clips)
        loader = open_loader(Path(dataset), graph, progress, fresh=True)
        recordings, checks = load_training(loader, training), load_targets(loader, validating)
        validations = {head: Validation(loader.graph, own) for head, own in checks.items()}
        used, checked = recordings_in(recordings), recordings_in(checks)
        contents = {key: loader.fingerprint(recording.clip) for key, recording in (used | checked).items()}
        sounds = [sound for recording in (used | checked).values() for sound in loader.sounds_in(recording)]
        heard = [*start.heard(), *contents.values(), *sounds]
        seconds = sum(len(recording.values) for recording in used.values()) / float(loader.rate)
        counts = counted(len(used), "recording"), seconds / 60, _subjects(graph), len(checked), len(held.first)
        log.info("Training on %s (%.1f min) of %s; %d validate, and %d are held out.", *counts)

        held_open.enter_context(claimed(folder, overwrite))
        loader.graph.frozen += addition.frozen if addition else start.among(settings.freeze_loaded)
        if settings.presume and settings.background is None and _detects(graph):
            presumed = presumed_background(as_dataset(dataset), labelled, training.first, registry)
            recordings[graph.head] += loader.recordings(presumed) if presumed else []
        draws = draws_of(loader, recordings)
        said = [recording.clip for own in (*recordings.values(), *checks.values()) for recording in own]
        files = [contents.get((clip.path, clip.channel)) or loader.fingerprint(clip) for clip in said]
        key = fingerprint(graph.pipeline) + dataset_fingerprint(said, files) + "add" * add
        checkpoint = Checkpoint(folder / CHECKPOINT_FILE, key, overwrite)
        steps, curve = 0, []
        if draws:
            steps = steps_for(settings, seconds, any(clip.marks for clip in labelled))
            validate = partial(score_heads, loader.graph, {head: validations[head] for head in draws})
            recipe = boosted(loader.graph.pipeline.recipe, said)
            curve = Fit(loader.graph, draws, steps, checkpoint, validate, progress, start.loaded, recipe=recipe).run()
        elif random := [name for name in untrained.names() if name not in recordings]:
            log.warning("`%s` keeps its random weights, since no head learns by gradients. See --init.", random[0])
        fit_heads(loader.graph, recordings, progress)
        if not current_team().leads:
            return graph

        note = {"dataset": Path(dataset).resolve().name, "fold": fold, "recordings": len(used), "steps": steps}
        tuned = with_chosen_thresholds(loader.graph, validations, training.clips)
        save_model(
            addition.joined(tuned) if addition else tuned, folder, note | {"start": start.name, "curve": curve}, heard
        )
        checkpoint.path.unlink(missing_ok=True)
    return load(folder, device=device, registry=registry)


def _detects(graph: Graph) -> bool:
    return len(graph.pipeline.heads) == 1 and graph.targets == "labels" and not graph.scores.exclusive


def _subjects(graph: Graph) -> str:
    """What the heads learn, in words."""
    words = []
    for name in graph.pipeline.heads:
        labels, targets = graph.nodes[name].labels, graph.nodes[name].targets
        kinds = {"labels": counted(len(labels), "label"), "numbers": ", ".join(labels)}
        words.append(kinds.get(targets, "normal sound"))
    return " and ".join(words)


def _require_labels(graph: Graph, clips: Sequence[Clip]) -> None:
    if graph.targets != "labels":
        if not clips:
            raise AudiographError(f"Nothing is left to train `{graph.head}` on. Add recordings, or use --fold none.")
        return
    if graph.scores.exclusive and len(graph.scores.labels) < 2:
        raise AudiographError("A softmax classifier needs two labels or more. For one, train `detect`.")
    if missing := sorted({*graph.scores.labels} - {*labels_of(clips)}):
        raise AudiographError(f"Nothing of `{missing[0]}` is left to train on. Add recordings, or use --fold none.")


def _require_in_range(graph: Graph, clips: Sequence[Clip]) -> None:
    """A selection that lies wholly above what the frontends hear would teach the model noise."""
    pipeline, rate = graph.pipeline, graph.sample_rate
    tops = {name: graph.nodes[name].frequency_range()[1] for name in pipeline.frontends}
    top = max(tops.values(), default=rate / 2)
    marks = [(mark.low_hz or 0, clip.path) for clip in clips for mark in clip.marks or ()]
    low, path = max(marks, default=(0, None))
    if low >= top:
        needed = next((each for each in (32000, 48000, 96000, 192_000, 384_000) if each >= 3 * low), 768_000)
        fixes = [f"--set {pipeline.source}.sample_rate={needed}"] * (needed > rate)
        fixes += [f"--set {name}.f_max=null" for name, each in tops.items() if each < 0.48 * rate]
        raise AudiographError(
            f"{path}: a selection starts at {low:g} Hz, and the frontend hears up to {top:g} Hz. Add {' '.join(fixes)}."
        )
