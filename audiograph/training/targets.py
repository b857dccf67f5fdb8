"""A dataset as each of a pipeline's heads needs it: with labels, with numbers, or as normal and anomalous sound."""

import logging
import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import attrs

from audiograph.core.errors import AudiographError, counted
from audiograph.core.source import Source
from audiograph.data.dataset import Clip, Dataset, as_dataset, label_key
from audiograph.data.folders import find_audio, is_store
from audiograph.data.reading import NoLabels, as_heard, keep_labels, labels_of, read_dataset, relabelled
from audiograph.data.splits import Fold, hold_out, split_validation, with_folds
from audiograph.graph.head import ANOMALY, NUMBER
from audiograph.pipeline.build import Pipeline

_ANOMALOUS_NAME = re.compile(r"(?<![a-z])(?:anomaly|anomalous|abnormal)(?![a-z])")
_LEAST_TO_VALIDATE = 200  # recordings with numbers
log = logging.getLogger(__name__)


@attrs.frozen
class Need:
    """What one head needs from a dataset. Heads with equal needs are given the same clips."""

    targets: str = "labels"
    columns: tuple[str, ...] = ()
    normal: tuple[str, ...] = ()


def needs_of(pipeline: Pipeline) -> dict[str, Need]:
    """By head. The pipeline's nodes need not be built."""
    needs = {}
    for name in pipeline.heads:
        kind, config = pipeline.nodes[name].kind, pipeline.nodes[name].config
        normal = getattr(config, "normal", ("normal",)) if kind.targets == "normal" else ()
        needs[name] = Need(kind.targets, getattr(config, "column", ()), normal)
    return needs


@attrs.frozen
class Targets:
    """Each head's clips. The first head's are dealt into folds, and the others' follow."""

    needs: dict[str, Need]
    clips: dict[str, list[Clip]]

    @property
    def first(self) -> list[Clip]:
        return next(iter(self.clips.values()))

    @property
    def is_unlabelled(self) -> bool:
        """Whether all is normal sound, on which nothing could be scored."""
        return all(need.targets == "normal" and not labels_of(self.clips[head]) for head, need in self.needs.items())

    def labels(self, source: Source, chosen: Sequence[str] = ()) -> dict[str, list[str]]:
        """The names of each head's outputs, as the `source` hears them."""
        names = {}
        for head, need in self.needs.items():
            if need.targets == "labels":
                own = labels_of(self.clips[head])
                names[head] = [label for label in chosen if label in own] or labels_of(
                    as_heard(self.clips[head], source)
                )
            else:
                names[head] = [ANOMALY] if need.targets == "normal" else list(need.columns or [NUMBER])
        return names

    def columns(self, pipeline: Pipeline) -> dict[str, list[str]]:
        """As settings: the columns that numbers were read from. The model must read the same ones when it is scored."""
        numeric = {head: need.columns for head, need in self.needs.items() if need.targets == "numbers"}
        return {
            f"{head}.column": [*own] for head, own in numeric.items() if hasattr(pipeline.nodes[head].config, "column")
        }

    def keeping(self, labels: Sequence[str]) -> Targets:
        """Only these `labels`, for each head that has any of them."""
        if not labels:
            return self
        labelled = {head: own for head, own in self.clips.items() if self.needs[head].targets == "labels"}
        keep_labels([clip for own in labelled.values() for clip in own], labels)  # refuses one that no head has
        clips = dict(self.clips)
        for head, own in labelled.items():
            if shared := sorted({*labels} & {*labels_of(own)}):
                clips[head] = keep_labels(own, shared)
        return attrs.evolve(self, clips=clips)

    def without_anomalies(self) -> Targets:
        """A head for normal sound has no use for a recording that is anomalous as a whole."""
        clips = {
            head: [c for c in own if self.needs[head].targets != "normal" or c.marks is not None or not c.labels]
            for head, own in self.clips.items()
        }
        return attrs.evolve(self, clips=clips)

    def with_folds(self) -> Targets:
        return attrs.evolve(self, clips=self.clips | {next(iter(self.clips)): with_folds(self.first)})

    def hold_out(self, fold: Fold) -> tuple[Targets, Targets]:
        def is_named(clip: Clip) -> bool:
            return clip.split == "test" if fold is None else clip.fold == fold

        return self._following(*hold_out(self.first, fold), is_named)

    def split_validation(self, share: float | Literal["auto"]) -> tuple[Targets, Targets]:
        """Normal sound alone can validate nothing, so it all trains."""
        if all(need.targets == "normal" for need in self.needs.values()):
            share = 0
        if share == "auto" and not labels_of(self.first):
            share = 0.1 if len(self.first) >= _LEAST_TO_VALIDATE else 0
        training, validating = split_validation(self.first, share)
        return self._following(training, validating, lambda clip: bool(validating) and clip.split == "validation")

    def _following(
        self, rest: list[Clip], held: list[Clip], is_named: Callable[[Clip], bool]
    ) -> tuple[Targets, Targets]:
        """A recording that the first head lacks goes with its source, or else where the dataset puts it."""
        sides = {clip.path: False for clip in rest} | {clip.path: True for clip in held}
        sources = {clip.source for clip in held}
        first, *others = self.clips
        kept, out = {first: rest}, {first: held}
        for head in others:
            kept[head], out[head] = [], []
            for clip in self.clips[head]:
                is_held = sides.get(clip.path, clip.source in sources or is_named(clip))
                (out if is_held else kept)[head].append(clip)
        return attrs.evolve(self, clips=kept), attrs.evolve(self, clips=out)


def read_targets(pipeline: Pipeline, dataset: str | os.PathLike[str], label_column: str | None = None) -> Targets:
    """A `label_column` is for the heads that name no column of their own, or for a pipeline's only head."""
    given = as_dataset(dataset, label_column)
    needs, chosen = needs_of(pipeline) or {"": Need()}, given.columns.get("label")
    for head, need in needs.items():
        if chosen and (len(needs) == 1 or not need.columns):
            columns = tuple(str(chosen).split(",")) if need.targets == "numbers" else (str(chosen),)
            needs[head] = attrs.evolve(need, columns=columns)
        elif need.columns and is_store(given.path):
            fix = f"Extract it with --label-column {need.columns[0]}, and add --set {head}.column=[]"
            raise AudiographError(f"{given.path} is a feature store, which keeps one column of labels. {fix}.")
    numeric = tuple(column for need in needs.values() if need.targets == "numbers" for column in need.columns)
    given = attrs.evolve(given, numbers=numeric)

    def read(*columns: str) -> list[Clip]:
        return read_dataset(given, pipeline.registry, ",".join(columns))

    clips = {}
    for head, need in needs.items():
        if need.targets == "numbers":
            clips[head] = _numbered(head, [read(column) for column in need.columns] or [read()])
        elif need.targets == "normal":
            clips[head] = _judged(head, need, given, read)
        else:
            clips[head] = read(*need.columns)
    return Targets(needs, clips)


def _numbered(head: str, by_column: list[list[Clip]]) -> list[Clip]:
    """The recordings that have a number in every column."""
    numbers = [{(c.path, c.channel): _number(head, c) for c in clips if c.labels} for clips in by_column]
    complete = [
        attrs.evolve(clip, labels=(), numbers=tuple(column[clip.path, clip.channel] for column in numbers))
        for clip in by_column[0]
        if all((clip.path, clip.channel) in column for column in numbers)
    ]
    if not complete:
        raise AudiographError(f"No recording has a number in each column of `{head}`.")
    if lacking := len(set().union(*numbers)) - len(complete):
        log.warning(
            "`%s` leaves out %s a number for it.",
            head,
            counted(lacking, "recording that lacks", "recordings that lack"),
        )
    return complete


def _number(head: str, clip: Clip) -> float:
    if clip.marks is not None or len(clip.labels) > 1:
        found = "timed events" if clip.marks is not None else f"both {clip.labels[0]} and {clip.labels[1]}"
        raise AudiographError(f"{clip.path} has {found}, and `{head}` learns one number for each whole recording.")
    try:
        if math.isfinite(number := float(clip.labels[0])):
            return number
    except ValueError:
        pass
    fix = f"Name their column with --set {head}.column=NAME."
    raise AudiographError(f"`{head}` learns numbers, and {clip.path} has the label `{clip.labels[0]}`. {fix}")


def _judged(head: str, need: Need, dataset: Dataset, read: Callable[..., list[Clip]]) -> list[Clip]:
    """Normal sound has no label, and all else has the one label `anomaly`."""
    try:
        clips = read(*need.columns)
    except NoLabels:
        return _by_name(dataset.path)
    normal = set(map(label_key, need.normal))
    others = {label: ANOMALY for label in labels_of(clips) if label_key(label) not in normal}
    judged = [relabelled(clip, others) for clip in clips]
    if all(clip.labels and clip.marks is None for clip in judged) and not any(map(_ANOMALOUS_NAME.search, others)):
        raise AudiographError(
            f"`{head}` needs to know which sound is normal. Name its labels with --set {head}.normal=[LABEL,LABEL]. "
            f"The dataset has: {', '.join(list(others)[:12])}."
        )
    return judged


def _by_name(folder: Path) -> list[Clip]:
    """Recordings without labels are normal, unless their names say otherwise, as in DCASE's and MIMII's layouts."""
    paths = [folder] if folder.is_file() else find_audio(folder)
    if not paths:
        raise NoLabels(f"{folder}: no audio was found.")
    clips = []
    for path in paths:
        *folders, name = path.relative_to(folder).parts or [path.name]
        split = next((part.lower() for part in folders if part.lower() in ("train", "test")), None)
        clips.append(Clip(path, (ANOMALY,) if _ANOMALOUS_NAME.search(name.lower()) else (), split=split))
    named = sum(bool(clip.labels) for clip in clips)
    anomalies = counted(named, "is named as an anomaly", "are named as anomalies")
    log.info("Read %s without labels, of which %s.", counted(len(clips), "recording"), anomalies)
    return clips
