"""Opening a dataset with whichever installed reader recognises it."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from audiograph.data.dataset import Clip
from audiograph.errors import AudiographError, suggest
from audiograph.registry import Registry


def read_dataset(path: Path, registry: Registry, label_column: str | None = None) -> list[Clip]:
    if not path.exists():
        raise AudiographError(f"{path}: there is no such dataset.")
    kinds = sorted((registry.find("dataset", name).value for name in registry.offers("dataset")), key=lambda k: k.rank)
    for kind in kinds:
        reader = kind(path, label_column)
        if reader.recognises():
            return list(reader.clips())
    raise AudiographError(f"{path}: no labelled audio was found. The simplest layout is a folder for each class.")


def labels_of(clips: Sequence[Clip]) -> list[str]:
    return sorted({label for clip in clips for label in clip.labels})


def keep_labels(clips: Sequence[Clip], labels: Sequence[str]) -> list[Clip]:
    """Drop other labels, and the untimed clips that had only those."""
    known = labels_of(clips)
    for label in labels:
        if label not in known:
            raise AudiographError(f"The dataset has no label `{label}`. {suggest(label, known)}")
    kept = []
    for clip in clips:
        own = tuple(label for label in clip.labels if label in labels)
        if own or not clip.labels or clip.marks is not None:
            marks = clip.marks and tuple(mark for mark in clip.marks if mark.label in labels)
            kept.append(attrs.evolve(clip, labels=own, marks=marks))
    return kept
