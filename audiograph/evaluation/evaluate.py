"""Scoring a model on the part of a dataset that it has not heard."""

import logging
import os
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from audiograph.core.errors import AudiographError, counted, suggest
from audiograph.core.progress import Progress, unwatched
from audiograph.core.samples import Samples
from audiograph.data.dataset import Clip
from audiograph.data.fingerprints import Heard
from audiograph.data.loaded import LoadedClip
from audiograph.data.noise import Colour, with_noise
from audiograph.data.reading import labels_of, relabelled
from audiograph.data.splits import Fold
from audiograph.data.table import plain
from audiograph.evaluation.measures import card_of
from audiograph.pipeline.model import heard_by
from audiograph.runtime.accounting import Usage, accounts
from audiograph.runtime.graph import Graph
from audiograph.training.loader import DatasetLoader, open_loader
from audiograph.training.scoring import frame_scores
from audiograph.training.targets import read_targets

log = logging.getLogger(__name__)


@attrs.frozen
class Evaluation:
    """What `evaluate` returns. `metrics` is what `audiograph eval --json` prints."""

    metrics: dict[str, Any]
    headline: str  # the name of the main metric
    parts: list[tuple[str, float, float]]  # each clip's source, and its share of that metric's two sums
    noisy_parts: dict[str, list[tuple[str, float, float]]]  # the same, by signal-to-noise ratio
    heads: dict[str, Evaluation] = attrs.Factory(dict)  # if there are several. The headline is then the first's.


def evaluate(
    model: Graph,
    dataset: str | os.PathLike[str],
    *,
    fold: Fold = None,
    snrs: Sequence[float] = (),
    noise: Colour = "pink",
    aliases: Mapping[str, str] | None = None,
    label_column: str | None = None,
    progress: Progress = unwatched,
) -> Evaluation:
    """Score a model on `fold`, or else on the dataset's test split, or else on all of it.

    What the model trained on is left out. `snrs` adds scores in `noise` at these ratios, in dB. `aliases` maps the
    dataset's labels to the model's, where they differ in more than case and punctuation.
    """
    model.ready()
    targets = read_targets(model.pipeline, dataset, label_column)
    if fold != "none" and (fold is not None or any(clip.split == "test" for clip in targets.first)):
        targets = targets.hold_out(fold)[1]
    loader = open_loader(Path(dataset), model, progress)
    if snrs and not loader.spec.is_audio:
        raise AudiographError("Noise is added to audio, and a feature store has none. Evaluate on the recordings.")
    _require_known((aliases or {}).values(), model, list(targets.clips))
    found = {}
    for head, clips in targets.clips.items():
        with model.using_head(head), loader.graph.using_head(head):
            _require_same_columns(model, clips)
            named = _in_model_labels(clips, model, aliases or {}) if model.targets == "labels" else clips
            found[head] = _score(model, loader, _unheard(named, model, loader), snrs, noise)
    first = next(iter(found.values()))
    if len(found) == 1:
        return first
    return attrs.evolve(first, metrics={"heads": {head: own.metrics for head, own in found.items()}}, heads=found)


def _score(
    model: Graph, loader: DatasetLoader, recordings: Sequence[LoadedClip], snrs: Sequence[float], noise: Colour
) -> Evaluation:
    """Of the model's head."""
    lengths, usage = [len(recording.values) for recording in recordings], Usage(model)
    seconds = [length / float(loader.rate) for length in lengths]

    def scores_after(heard: float) -> list[Samples]:
        return frame_scores(
            loader.graph, [recording.values[: max(1, int(heard * loader.rate))] for recording in recordings]
        )

    frames = frame_scores(loader.graph, [recording.values for recording in recordings], loader.progress, usage)
    # Stored frames that depend on the whole recording cannot be cut short.
    card = card_of(
        model, recordings, frames, seconds, None if model.needs_whole_clip([loader.graph.source]) else scores_after
    )
    metrics = {"recordings": len(recordings), "labels": list(model.scores.labels), **card.metrics(), **usage.means()}
    metrics["multiply_adds"] = sum(account.multiply_adds for account in accounts(model, usage))
    noisy_parts = {}
    for snr in snrs:
        frames = frame_scores(model, _Noisy(recordings, noise, snr), loader.progress, lengths=lengths)
        noisy, key = card_of(model, recordings, frames, seconds), f"{snr:g}"
        metrics.setdefault("by_snr", {})[key] = {k: v for k, v in noisy.metrics(False).items() if isinstance(v, float)}
        noisy_parts[key] = noisy.headline()[1]
    return Evaluation(metrics, *card.headline(), noisy_parts)


def _require_known(labels: Iterable[str], model: Graph, heads: Sequence[str]) -> None:
    known = [label for head in heads for label in model.nodes[head or model.head].output.labels]
    for name in labels:
        if plain(name) not in map(plain, known):
            raise AudiographError(f"--alias: the model has no label `{name}`. {suggest(name, known)}")


def _require_same_columns(model: Graph, clips: Sequence[Clip]) -> None:
    names = model.scores.labels
    if model.targets == "numbers" and any(len(clip.numbers) != len(names) for clip in clips):
        raise AudiographError(f"`{model.head}` gives {', '.join(names)}. Name a column for each with --label-column.")


@attrs.frozen
class _Noisy:
    """Makes each noisy recording when it is asked for, so that they need not all fit in memory."""

    recordings: Sequence[LoadedClip]
    colour: Colour
    snr: float

    def __getitem__(self, index: int) -> Any:
        return with_noise(self.recordings[index], self.colour, self.snr, np.random.default_rng(index))


def _in_model_labels(clips: Sequence[Clip], model: Graph, aliases: Mapping[str, str]) -> list[Clip]:
    """To a detector, other classes are background. An exclusive classifier has no answer for them."""
    own = {plain(label): label for label in model.scores.labels} | {label: label for label in model.scores.labels}
    aliased = {label: aliases.get(label, label) for label in labels_of(clips)}
    names = {label: own.get(alias) or own.get(plain(alias)) for label, alias in aliased.items()}
    known = {label: name for label, name in names.items() if name}
    if names and not known:
        listed = textwrap.shorten(", ".join(model.scores.labels), 200, placeholder=" ...")
        raise AudiographError(f"The dataset has none of the model's labels ({listed}). Match them with --alias.")
    if others := sorted(names.keys() - known.keys()):
        fate = "left out" if model.scores.exclusive else "taken as background"
        lacked = counted(len(others), "label that the model lacks is", "labels that the model lacks are")
        log.warning("%s %s, such as `%s`.", lacked, fate, others[0])
    renamed = (relabelled(clip, known) for clip in clips)
    return [clip for clip in renamed if clip.labels or clip.marks is not None or not model.scores.exclusive]


def _unheard(clips: Sequence[Clip], model: Graph, loader: DatasetLoader) -> list[LoadedClip]:
    """Without the files that the model was trained on, their copies in other formats, and scenes that hold them."""
    heard = Heard(heard_by(model.pipeline.model))
    others = [clip for clip in clips if not heard.has_any([loader.fingerprint(clip)])]
    recordings = loader.recordings(others)
    fresh, from_own_set = [], False
    for recording in recordings:
        sketch, *made_of = loader.sounds_in(recording)
        # Scenes that were held out of the very set that it trained on are that dataset's own split.
        is_of_own_set = heard.has_any(made_of[:1])
        from_own_set |= is_of_own_set
        if not heard.has_any([sketch] if is_of_own_set else [sketch, *made_of]):
            fresh.append(recording)
    if from_own_set:
        log.warning("These scenes share clips with those that were trained on. For a fair score, mix another --fold.")
    left_out = len(clips) - len(others) + len(recordings) - len(fresh)
    if others and not recordings:
        raise AudiographError("None of the audio could be read.")
    if not fresh:
        raise AudiographError("The model was trained on all of these recordings. Give others, or the fold it held out.")
    if left_out:
        log.info("Left out %s that the model was trained on.", counted(left_out, "recording"))
    return fresh
