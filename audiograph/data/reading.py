"""Opening a dataset with whichever installed reader recognises it."""

import contextlib
import gc
import heapq
import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs
import soundfile

from audiograph.core.errors import AudiographError, InputError, counted, suggest
from audiograph.core.registry import Registry, installed
from audiograph.core.source import Source
from audiograph.data.audio import stream_audio
from audiograph.data.dataset import Clip, Dataset, DatasetReader, LabelRow, Mark, as_dataset, label_key
from audiograph.data.folders import is_audio, is_store

_NAMED_LABELS = 12
log = logging.getLogger(__name__)


class NoLabels(AudiographError):
    """No reader recognises the dataset."""


def read_dataset(
    dataset: str | os.PathLike[str], registry: Registry | None = None, label_column: str | None = None
) -> list[Clip]:
    """The labelled recordings of a folder, a table, a feature store or a `Dataset`. What was read is logged."""
    dataset = as_dataset(dataset, label_column)
    if dataset.clips is not None:
        return list(dataset.clips)
    with _without_collection():
        clips = _stored(dataset) if is_store(dataset.path) else _recorded(dataset, registry)
    if (column := dataset.columns.get("label")) in dataset.numbers:
        log.info("Read the `%s` of %s.", column, counted(len(clips), "recording"))
    else:
        log.info("Read %s.", _summary(clips))
    return clips


def unlabelled_in(dataset: Dataset, labelled: Sequence[Clip], registry: Registry | None = None) -> list[Path]:
    """The recordings in a dataset's folder that none of its `labelled` clips is of."""
    if not dataset.path.is_dir() or is_store(dataset.path):
        return []
    known = {clip.path.resolve() for clip in labelled}
    found = next(filter(None, (list(reader.recordings()) for reader in _readers(dataset, registry))), [])
    return [path for path in found if path.resolve() not in known]


def read_label_rows(table: str | os.PathLike[str], registry: Registry | None = None) -> list[LabelRow]:
    """Each row of one table of labels or detections, with its recording, its times in seconds and its line."""
    dataset = as_dataset(table)
    for reader in _readers(dataset, registry):
        if (rows := reader.rows()) is not None:
            return rows
    raise NoLabels(f"{dataset.path} is no table of labels or detections.")


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Reading makes millions of objects that all stay. Searching them for garbage would take as long again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _readers(dataset: Dataset, registry: Registry | None) -> Iterator[DatasetReader]:
    path, registry = dataset.path, registry or installed()
    if not path.exists():
        raise AudiographError(f"{path}: there is no such dataset.")
    if path.is_file() and is_audio(path.name):
        raise NoLabels(f"{path} is one recording. A dataset is a folder of labelled audio, or a label table.")
    kinds = [registry.find("dataset", name).value for name in registry.offers("dataset")]
    for kind in sorted(kinds, key=lambda kind: kind.rank):
        reader = kind(path, dataset.columns.get("label"))
        reader.dataset = dataset
        yield reader


def _recorded(dataset: Dataset, registry: Registry | None) -> list[Clip]:
    for reader in _readers(dataset, registry):
        if reader.recognises() and (clips := list(reader.clips())):
            _check_latest_marks(clips)
            return _one_spelling(clips)
    raise NoLabels(f"{dataset.path}: no labelled audio was found. The simplest layout is a folder for each class.")


def _stored(dataset: Dataset) -> list[Clip]:
    from audiograph.data.store import FeatureStore

    if dataset.columns or dataset.tables or dataset.skip:
        raise AudiographError(f"{dataset.path} is a feature store. Its labels were chosen when it was extracted.")
    return FeatureStore(dataset.path).clips


def _summary(clips: Sequence[Clip]) -> str:
    labels = labels_of(clips)
    marks, unknown = sum(len(clip.marks or ()) for clip in clips), sum(len(clip.unknown) for clip in clips)
    text = f"{counted(len(clips), 'recording')}, {counted(marks, 'mark')} and {counted(len(labels), 'label')}"
    text += f": {', '.join(labels[:_NAMED_LABELS])}" if labels else ""
    text += " and more" if len(labels) > _NAMED_LABELS else ""
    text += f"; unknown stretches: {unknown:,}" if unknown else ""
    if splits := Counter(clip.split for clip in clips if clip.split):
        text += f"; splits: {', '.join(f'{name} {count:,}' for name, count in splits.items())}"
    if folds := {clip.fold for clip in clips} - {None}:
        text += f"; {counted(len(folds), 'fold')}"
    return text


def require_marks_inside(clip: Clip, seconds: float) -> None:
    """A mark may run over the end a little, as a detector's last window does."""
    for mark in clip.marks or ():
        if mark.onset > seconds + 0.05 or mark.offset > seconds + max(10, seconds):
            raise AudiographError(
                f"{clip.path} lasts {seconds:g} s, and `{mark.label}` is marked from {mark.onset:g} to "
                f"{mark.offset:g}. For times in another unit, pass --column onset=NAME:ms --column offset=NAME:ms. "
                "For times in a longer recording that this one was cut from, pass --column onset=none."
            )


def _check_latest_marks(clips: Sequence[Clip]) -> None:
    """A wrong unit shows in a few headers, long before all is decoded and checked."""
    marked = (clip for clip in clips if clip.marks)
    for clip in heapq.nlargest(20, marked, key=lambda clip: max(mark.offset for mark in clip.marks or ())):
        # A recording that cannot be read is named when it is decoded.
        with contextlib.suppress(InputError, soundfile.LibsndfileError):
            try:
                require_marks_inside(clip, soundfile.info(os.fsencode(clip.path)).duration)
            except AudiographError:  # some headers understate the length
                require_marks_inside(clip, sum(map(len, stream_audio(clip.path, 8000))) / 8000)


def _one_spelling(clips: list[Clip]) -> list[Clip]:
    """`Dog` and `dog` are one label, spelled as it mostly is."""
    spellings: dict[str, str] = {}
    renamed = {}
    counts = Counter(sorted((label for clip in clips for label in clip.labels), reverse=True))  # lower case first
    counts.update({stretch.label: 0 for clip in clips for stretch in clip.unknown})
    for label in sorted(counts, key=lambda label: (-counts[label], len(label.encode(errors="replace")))):
        renamed[label] = spellings.setdefault(label_key(label), label)
        if renamed[label] != label:
            log.warning("The label `%s` is read as `%s`.", label, renamed[label])
    return [relabelled(clip, renamed) for clip in clips] if any(a != b for a, b in renamed.items()) else clips


def relabelled(clip: Clip, names: Mapping[str, str]) -> Clip:
    """With its labels under their new `names`, and without those that have none."""

    def renamed(marks: Sequence[Mark]) -> tuple[Mark, ...]:
        kept = (mark for mark in marks if mark.label in names or not mark.label)
        return tuple(attrs.evolve(mark, label=names.get(mark.label, "")) for mark in kept)

    labels = tuple(sorted({names[label] for label in clip.labels if label in names}))
    return attrs.evolve(clip, labels=labels, marks=clip.marks and renamed(clip.marks), unknown=renamed(clip.unknown))


def on_channel(clip: Clip, channel: int) -> Clip:
    """Without the marks of other channels."""

    def own(marks: Sequence[Mark]) -> tuple[Mark, ...]:
        return tuple(mark for mark in marks if mark.channel in (None, channel))

    marks = clip.marks and own(clip.marks)
    labels = clip.labels if marks is None else tuple(sorted({mark.label for mark in marks}))
    unknown, rejected = own(clip.unknown), own(clip.rejected)
    return attrs.evolve(clip, labels=labels, marks=marks, unknown=unknown, rejected=rejected, channel=channel)


def as_heard(clips: Sequence[Clip], source: Source) -> list[Clip]:
    """The clips for a `source`, which picks one `channel`, takes `each` on its own, or else hears them all."""
    channel = source.channel
    if isinstance(channel, int):
        return [on_channel(clip, channel) for clip in clips if clip.channel in (None, channel)]
    heard = []
    for clip in clips:
        # Nobody may have listened to a channel that has no mark, so it is no background.
        marked = sorted({mark.channel for mark in clip.marks or () if mark.channel}) if channel == "each" else []
        heard += [on_channel(clip, number) for number in marked] or [clip]
    return heard


def labels_of(clips: Sequence[Clip]) -> list[str]:
    return sorted({label for clip in clips for label in clip.labels})


def keep_labels(clips: Sequence[Clip], labels: Sequence[str]) -> list[Clip]:
    """Drop other labels, and the untimed clips that had only those."""
    known = labels_of(clips)
    for label in labels:
        if label not in known:
            raise AudiographError(f"The dataset has no label `{label}`. {suggest(label, known)}")
    names = {label: label for label in labels}
    return [relabelled(c, names) for c in clips if c.marks is not None or not c.labels or {*c.labels} & {*labels}]
