"""Opening a dataset with whichever installed reader recognises it."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from audiograph.core.errors import AudiographError, suggest
from audiograph.core.registry import Registry, installed
from audiograph.data.audio import AUDIO_ENDINGS
from audiograph.data.dataset import Clip
from audiograph.data.store import FeatureStore, is_store

log = logging.getLogger(__name__)


class NoLabels(AudiographError):
    """No reader recognises the dataset."""


def read_dataset(
    dataset: str | os.PathLike[str], registry: Registry | None = None, label_column: str | None = None
) -> list[Clip]:
    """The labelled recordings of a folder, a table or a feature store."""
    path, registry = Path(dataset), registry or installed()
    if not path.exists():
        raise AudiographError(f"{path}: there is no such dataset.")
    if path.is_file() and path.suffix.lower() in AUDIO_ENDINGS:
        raise NoLabels(f"{path} is one recording. A dataset is a folder of labelled audio, or a label table.")
    if is_store(path):
        return FeatureStore(path).clips
    kinds = sorted((registry.find("dataset", name).value for name in registry.offers("dataset")), key=lambda k: k.rank)
    for kind in kinds:
        reader = kind(path, label_column)
        if reader.recognises() and (clips := list(reader.clips())):
            return _one_spelling(clips)
    raise NoLabels(f"{path}: no labelled audio was found. The simplest layout is a folder for each class.")


def _one_spelling(clips: list[Clip]) -> list[Clip]:
    """`Dog` and `dog` are one label, spelled as it mostly is. Single letters, as for syllables, stay apart."""
    spellings: dict[str, str] = {}
    renamed = {}
    for label, _ in Counter(sorted(label for clip in clips for label in clip.labels)[::-1]).most_common():
        key = unicodedata.normalize("NFC", label.casefold() if len(label) > 1 else label)
        renamed[label] = spellings.setdefault(key, label)
        if renamed[label] != label:
            log.warning("The label `%s` is read as `%s`.", label, renamed[label])
    return [relabelled(clip, renamed) for clip in clips] if len(spellings) < len(renamed) else clips


def relabelled(clip: Clip, names: Mapping[str, str]) -> Clip:
    """With its labels under their new `names`, and without those that have none."""
    labels = tuple(sorted({names[label] for label in clip.labels if label in names}))
    marks = clip.marks and tuple(attrs.evolve(m, label=names[m.label]) for m in clip.marks if m.label in names)
    return attrs.evolve(clip, labels=labels, marks=marks)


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
