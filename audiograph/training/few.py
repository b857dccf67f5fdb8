"""Training on few examples: none is held out, and recordings without labels are presumed to be background."""

import logging
import random
import statistics
from collections import Counter
from collections.abc import Sequence

import attrs

from audiograph.core.errors import counted
from audiograph.core.registry import Registry
from audiograph.data.dataset import Clip, Dataset
from audiograph.data.reading import unlabelled_in
from audiograph.training.targets import Targets

HANDFUL = 7  # examples of a label, of which none can be spared
_FEW = 50  # examples of a typical label, below which presumed background is needed
_MOST_PRESUMED = 300  # recordings
log = logging.getLogger(__name__)


def examples(clips: Sequence[Clip]) -> Counter[str]:
    return Counter(label for clip in clips for label in ([m.label for m in clip.marks] if clip.marks else clip.labels))


def sparing(rest: Targets, held: Targets) -> tuple[Targets, Targets]:
    """Gives back the sources that hold one of a label's handful of examples. The dataset's own splits stand."""
    rare = {label for label, count in examples([*rest.first, *held.first]).items() if count <= HANDFUL}
    if not rare or any(clip.split in ("test", "validation") for clip in held.first):
        return rest, held
    back = {clip.source for clip in held.first if rare & {*clip.labels}}
    if not any(clip.labels for clip in held.first if clip.source not in back):
        back = {clip.source for clips in held.clips.values() for clip in clips}  # background alone scores nothing
    kept = {head: own + [c for c in held.clips[head] if c.source in back] for head, own in rest.clips.items()}
    out = {head: [clip for clip in own if clip.source not in back] for head, own in held.clips.items()}
    return attrs.evolve(rest, clips=kept), attrs.evolve(held, clips=out)


def held_out_by_default(targets: Targets) -> tuple[Targets, Targets]:
    rest, held = sparing(*targets.hold_out(None))
    if unscored := sorted(examples(targets.first).keys() - examples(held.first).keys()):
        what = f"`{unscored[0]}` is" if held.first else "the model is"
        log.warning("No example of `%s` is held out, so %s unscored. Try it on other recordings.", unscored[0], what)
    return rest, held


def presumed_background(
    dataset: Dataset, labelled: Sequence[Clip], training: Sequence[Clip], registry: Registry
) -> list[Clip]:
    """The recordings in the dataset's folder that have no labels, if the examples are few."""
    counts = examples(training)
    if not counts or statistics.median(counts.values()) >= _FEW:
        return []
    paths = unlabelled_in(dataset, labelled, registry)
    paths = sorted(random.Random(0).sample(paths, min(len(paths), _MOST_PRESUMED)))
    if paths:
        log.warning(
            "With so few examples, %s as presumed background. Some may hold the sound. "
            "--set train.presume=false leaves them out.",
            counted(len(paths), "recording without labels serves", "recordings without labels serve"),
        )
    return [Clip(path, (), presumed=True) for path in paths]
