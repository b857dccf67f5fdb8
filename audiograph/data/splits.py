"""Choosing what to hold out. A source is never on both sides of a split that is made here."""

import logging
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import attrs

from audiograph.core.errors import AudiographError, counted
from audiograph.data.dataset import Clip

type Fold = int | Literal["none"] | None
log = logging.getLogger(__name__)


def with_folds(clips: Sequence[Clip]) -> list[Clip]:
    """A dataset without folds gets five, from 1."""
    if any(clip.fold is not None for clip in clips):
        return list(clips)
    return [attrs.evolve(clip, fold=fold) for clip, fold in zip(clips, deal(clips, 5), strict=True)]


def deal(clips: Sequence[Clip], parts: int) -> list[int]:
    """A part from 1 to `parts` for each clip: seeded, grouped by source, and with the labels spread evenly."""
    from sklearn.model_selection import StratifiedGroupKFold

    sources = [clip.source for clip in clips]
    labels = [min(clip.labels, default="") for clip in clips]
    parts = min(parts, len(set(sources)))
    if max(map(labels.count, set(labels)), default=0) < parts:
        labels = [""] * len(clips)  # too few of any label to spread
    dealt = [1] * len(clips)
    if parts > 1:
        with warnings.catch_warnings(action="ignore"):  # about labels that are rarer than `parts`
            splits = StratifiedGroupKFold(parts, shuffle=True, random_state=0).split(sources, labels, sources)
            for part, (_, held) in enumerate(splits, 1):
                for index in held:
                    dealt[index] = part
    return dealt


def hold_out(clips: Sequence[Clip], fold: Fold) -> tuple[list[Clip], list[Clip]]:
    """The rest, and what is held out: `fold`; else the dataset's test split; else a seeded fifth."""
    if fold == "none":
        return list(clips), []
    if fold is not None:
        folds = [clip.fold for clip in with_folds(clips)]
        if fold not in folds:
            known = ", ".join(map(str, sorted({f for f in folds if f is not None})))
            raise AudiographError(f"There is no fold {fold}. The dataset has: {known}.")
        held = [f == fold for f in folds]
    elif any(clip.split == "test" for clip in clips):
        held = [clip.split == "test" for clip in clips]
    else:
        held = [part == 1 for part in deal(clips, 5)]
    rest = [clip for clip, out in zip(clips, held, strict=True) if not out]
    test = [clip for clip, out in zip(clips, held, strict=True) if out]
    shared = sorted({clip.source for clip in rest} & {clip.source for clip in test})
    if shared:
        sources = counted(len(shared), "source is", "sources are")
        log.warning("%s on both sides of the dataset's own split, such as %s.", sources, shared[0])
    return rest, test


def split_validation(clips: Sequence[Clip], share: float | Literal["auto"]) -> tuple[list[Clip], list[Clip]]:
    """What trains and what validates: the dataset's own validation split, or else `share` of the sources."""
    if share == "auto":
        examples = Counter(label for c in clips for label in ([m.label for m in c.marks] if c.marks else c.labels))
        share = 0.1 * (min(examples.values(), default=0) >= 50)
    if not share:
        return list(clips), []
    own = any(clip.split == "validation" for clip in clips)
    held = [c.split == "validation" for c in clips] if own else [part == 2 for part in deal(clips, round(1 / share))]
    training = [clip for clip, out in zip(clips, held, strict=True) if not out]
    validating = [clip for clip, out in zip(clips, held, strict=True) if out]
    kept = {label for clip in training for label in clip.labels}
    # A dataset of a few recordings cannot spare one.
    if not own and (len(validating) > 2 * share * len(clips) or any({*clip.labels} - kept for clip in validating)):
        return list(clips), []
    return training, validating
