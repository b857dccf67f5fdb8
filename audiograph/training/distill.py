"""From a teacher and unlabelled audio to a model folder."""

import itertools
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch
from torch.nn.functional import pad

from audiograph.core.errors import AudiographError, counted, suggest
from audiograph.core.progress import Progress, unwatched
from audiograph.core.registry import Registry, installed
from audiograph.data.dataset import UNSURE, Clip
from audiograph.data.fingerprints import dataset_fingerprint
from audiograph.data.folders import find_audio
from audiograph.data.loaded import LoadedClip
from audiograph.data.reading import labels_of, read_dataset
from audiograph.data.splits import Fold, hold_out
from audiograph.pipeline.fingerprint import fingerprint
from audiograph.pipeline.model import read_weights, save_model
from audiograph.pipeline.resolve import PipelineLike
from audiograph.runtime.graph import Graph, load
from audiograph.training.batch import Batch
from audiograph.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from audiograph.training.crops import Crops
from audiograph.training.fit import Fit, steps_for, weights_digest
from audiograph.training.fresh import claimed, fresh_graph, require_free
from audiograph.training.imitation import Imitation
from audiograph.training.launch import on_any_workers
from audiograph.training.loader import DatasetLoader
from audiograph.training.team import current_team
from audiograph.training.transfer import start_from

type Place = str | os.PathLike[str]
_CROPS_A_PIECE = 8
_VALIDATION_CROPS = 48
_LEAST_PIECES = 50  # for `validation: auto`
log = logging.getLogger(__name__)


@on_any_workers
def distill(
    student: PipelineLike,
    audio: Place | Sequence[Place],
    out: Place,
    set: Mapping[str, Any] | None = None,
    *,
    teacher: PipelineLike,
    labelled: Place | None = None,
    fold: Fold = None,
    init: PipelineLike | None = None,
    labels: Sequence[str] = (),
    overwrite: bool = False,
    device: str = "cpu",
    ray: str | None = None,
    workers: int | None = None,
    registry: Registry | None = None,
    progress: Progress = unwatched,
) -> Graph:
    """Teach `student` to copy `teacher` on the files or folders `audio`, write the model folder `out`, and return it.

    The dataset `labelled`, less its `fold`, adds true labels. The same call resumes a run that was killed.
    `ray` and `workers` are as in `train`.
    """
    folder, registry = Path(out), registry or installed()
    require_free(folder, overwrite)
    unlabelled = _recordings([audio] if isinstance(audio, str | os.PathLike) else audio)
    marked = hold_out(read_dataset(labelled, registry), fold)[0] if labelled is not None else []
    with torch.random.fork_rng([]), ExitStack() as held_open:
        master = load(teacher, device=device, registry=registry)
        master.ready()
        _require_among(labels, master, "The teacher")
        graph = fresh_graph(student, set or {}, labels or master.scores.labels, device, registry)
        if max(graph.channels, master.channels) > 1:
            raise AudiographError("`distill` needs a teacher and a student that read one channel.")
        known, settings = labels_of(marked), graph.pipeline.recipe.settings
        _require_among(known, graph, "--labelled: the student")
        start = start_from(init, graph)
        heard = start.heard()
        heard += read_weights(master.pipeline.model)[1] if master.pipeline.model else []

        loader = DatasetLoader(max(graph, master, key=lambda each: each.sample_rate), progress)
        recordings = loader.recordings(unlabelled), loader.recordings(marked)
        lessons = Lessons(graph, loader, *recordings, known)
        contents = [loader.fingerprint(clip) for clip in (*unlabelled, *marked)]
        heard += [
            *contents,
            *(sound for recording in itertools.chain(*recordings) for sound in loader.sounds_in(recording)),
        ]
        steps = steps_for(settings, lessons.seconds)
        counts = counted(len(unlabelled), "recording"), lessons.seconds / 60, len(graph.scores.labels), len(marked)
        log.info("Distilling on %s (%.1f min), for %d labels; %d more have true labels.", *counts)

        held_open.enter_context(claimed(folder, overwrite))
        key = fingerprint(graph.pipeline) + fingerprint(master.pipeline)
        key += dataset_fingerprint([*unlabelled, *marked], contents)
        checkpoint, objective = Checkpoint(folder / CHECKPOINT_FILE, key, overwrite), Imitation(graph, master, known)

        def validate() -> dict[str, float]:
            return objective.agreement(graph, lessons.validation.to(graph.device)) if lessons.validation else {}

        curve = Fit(graph, {graph.head: lessons}, steps, checkpoint, validate, progress, start.loaded, objective).run()
        if not current_team().leads:
            return graph

        note = {"teacher": "" if isinstance(teacher, Mapping) else Path(teacher).name, "fold": fold, "steps": steps}
        note |= {"recordings": len(unlabelled) + len(marked), "start": start.name, "weights": weights_digest(graph)}
        save_model(graph.pipeline, folder, note | {"curve": curve}, {*heard})
        checkpoint.path.unlink(missing_ok=True)
    return load(folder, device=device, registry=registry)


class Lessons:
    """Draws crops of unlabelled audio by its length, and a share of labelled ones by class."""

    def __init__(
        self,
        student: Graph,
        loader: DatasetLoader,
        unlabelled: list[LoadedClip],
        labelled: list[LoadedClip],
        known: list[str],
    ) -> None:
        if not unlabelled:
            raise AudiographError("None of the audio could be read.")
        recipe, rate, cell = student.pipeline.recipe, int(loader.rate), loader.cell
        settings, crop = recipe.settings, loader.spec.frames(recipe.settings.crop)
        self.seconds = sum(len(recording.values) for recording in unlabelled) / rate
        self._share = recipe.distill.labelled if labelled else 0
        if strange := sorted({*recipe.distill.absent} - {*known}):
            message = f"`{strange[0]}` is no label of --labelled. {suggest(strange[0], known)}"
            raise student.pipeline.places.error(("train", "distill", "absent"), message)
        self._unmarked = torch.tensor([0 if label in recipe.distill.absent else UNSURE for label in known])

        def crops(recordings: list[LoadedClip]) -> Crops:
            return Crops(recordings, known, rate, cell, crop, settings.balance, unmarked=True)

        pieces = [
            piece for recording in unlabelled for piece in _pieces(recording, _CROPS_A_PIECE * -(-crop // cell), cell)
        ]
        random = np.random.default_rng(settings.seed)
        pieces = [pieces[index] for index in random.permutation(len(pieces))]
        share = 0.1 * (len(pieces) >= _LEAST_PIECES) if settings.validation == "auto" else settings.validation
        held = int(share * len(pieces))
        self.validation = crops(pieces[:held]).draw(_VALIDATION_CROPS, random) if held else None
        self._unlabelled, self._labelled = crops(pieces[held:]), crops(labelled) if labelled else None

    def draw(self, size: int, random: np.random.Generator) -> Batch:
        count = int(self._share * size + random.random())
        batch = self._unlabelled.draw(size - count, random)
        batch = batch.with_(activity=self._unmarked.float().expand_as(batch.activity))
        if self._labelled is None:
            return batch
        parts, order = (batch, self._labelled.draw(count, random)), torch.from_numpy(random.permutation(size))
        cells = max(part.activity.shape[1] for part in parts)
        joined = {
            "audio": [pad(part.audio, (0, cells * part.cell - part.audio.shape[1])) for part in parts],
            "activity": [pad(part.activity, (0, 0, 0, cells - part.activity.shape[1])) for part in parts],
            "lengths": [part.lengths.long() for part in parts],
            "labels": [part.labels for part in parts],
        }
        return batch.with_(presumed=None, **{name: torch.cat(tensors)[order] for name, tensors in joined.items()})


def _pieces(recording: LoadedClip, cells: int, cell: int) -> list[LoadedClip]:
    """Of about equal length, so that part of a single long recording can validate."""
    edges = np.linspace(0, len(recording.levels), -(-len(recording.levels) // cells) + 1).astype(int)
    return [
        attrs.evolve(
            recording, values=recording.values[start * cell : stop * cell], levels=recording.levels[start:stop]
        )
        for start, stop in itertools.pairwise(edges)
    ]


def _recordings(places: Sequence[Place]) -> list[Clip]:
    paths = []
    for place in map(Path, places):
        found = [place] if place.is_file() else find_audio(place)
        if not found:
            raise AudiographError(
                f"{place}: there is no {'audio in this' if place.exists() else 'such file or'} folder."
            )
        paths += found
    return [Clip(path, ()) for path in dict.fromkeys(paths)]


def _require_among(labels: Sequence[str], graph: Graph, who: str) -> None:
    for label in labels:
        if label not in graph.scores.labels:
            raise AudiographError(f"{who} has no label `{label}`. {suggest(label, graph.scores.labels)}")
