"""From a pipeline and a dataset to a model folder."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from audiograph.core.errors import AudiographError
from audiograph.core.progress import Progress, unwatched
from audiograph.core.registry import Registry, installed
from audiograph.data.dataset import Clip
from audiograph.data.fingerprints import dataset_fingerprint
from audiograph.data.reading import as_heard, keep_labels, labels_of, read_dataset
from audiograph.data.splits import Fold, hold_out, split_validation, with_folds
from audiograph.pipeline.fingerprint import fingerprint
from audiograph.pipeline.model import save_model
from audiograph.pipeline.resolve import PipelineLike
from audiograph.runtime.graph import Graph, load
from audiograph.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from audiograph.training.fit import Fit, steps_for
from audiograph.training.fresh import claimed, fresh_graph, require_free
from audiograph.training.material import open_material
from audiograph.training.thresholds import with_thresholds
from audiograph.training.transfer import start_from
from audiograph.training.validation import Validation

log = logging.getLogger(__name__)


def train(
    pipeline: PipelineLike,
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    set: Mapping[str, Any] | None = None,
    *,
    fold: Fold = None,
    init: PipelineLike | None = None,
    labels: Sequence[str] = (),
    label_column: str | None = None,
    overwrite: bool = False,
    device: str = "cpu",
    registry: Registry | None = None,
    progress: Progress = unwatched,
) -> Graph:
    """Train, write the model folder `out`, and return the model. The same call resumes a run that was killed."""
    folder, registry = Path(out), registry or installed()
    require_free(folder, overwrite)
    clips = read_dataset(dataset, registry, label_column)
    clips = with_folds(clips) if isinstance(fold, int) else clips  # of all the labels, as `eval` deals them
    clips = keep_labels(clips, labels) if labels else clips
    rest, held = hold_out(clips, fold)
    with torch.random.fork_rng([]), ExitStack() as held_open:
        graph = fresh_graph(pipeline, set or {}, labels or labels_of(clips), device, registry)
        source = graph.pipeline.parts[graph.source].instance
        if not labels and (on_channel := labels_of(as_heard(clips, source))) != labels_of(clips):
            graph = fresh_graph(pipeline, set or {}, on_channel, device, registry)
        settings = graph.pipeline.recipe.settings
        start = start_from(init, graph)
        heard = start.heard()
        training, validating = split_validation(rest, settings.validation)
        _require_labels(graph, as_heard(training, source))
        _require_in_range(graph, training)
        material = open_material(Path(dataset), graph, progress, fresh=True)
        background = material.prepare_training()
        takes, validation = material.takes(training), Validation(material.graph, material.takes(validating))
        if not takes:
            raise AudiographError("None of the training audio could be read.")
        takes += background
        used = [*takes, *validation.takes]
        contents = [material.fingerprint(take.clip) for take in used]
        heard += [*contents, *(sound for take in used for sound in material.sounds_in(take))]
        seconds = sum(len(take.values) for take in takes) / float(material.rate)
        steps = steps_for(settings, seconds)
        counts = len(takes), seconds / 60, len(graph.scores.labels), len(validation.takes), len(held)
        log.info("Training on %d recordings (%.1f min) of %d labels; %d validate, and %d are held out.", *counts)

        held_open.enter_context(claimed(folder, overwrite))
        key = fingerprint(graph.pipeline) + dataset_fingerprint([take.clip for take in used], contents)
        checkpoint = Checkpoint(folder / CHECKPOINT_FILE, key, overwrite)
        curve = Fit(
            material.graph, material.crops(takes), steps, checkpoint, validation.score, progress, start.loaded
        ).run()

        tuned = with_thresholds(graph.pipeline, graph.scores.labels, validation.threshold)
        note = {"dataset": Path(dataset).resolve().name, "fold": fold, "recordings": len(takes), "steps": steps}
        save_model(tuned, folder, note | {"start": start.name, "curve": curve}, heard)
        checkpoint.path.unlink(missing_ok=True)
    return load(folder, device=device, registry=registry)


def _require_labels(graph: Graph, clips: Sequence[Clip]) -> None:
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
