"""Running a model over recordings, and turning each one's frames into one score for each class."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from audiograph.core.ends import Samples
from audiograph.core.progress import Progress, unwatched
from audiograph.runtime.accounting import Usage
from audiograph.runtime.graph import Graph

_BATCH_VALUES = 2**20


@torch.no_grad()
def frame_scores(
    graph: Graph, inputs: Any, progress: Progress = unwatched, usage: Usage | None = None, lengths: Sequence[int] = ()
) -> list[Samples]:
    """`[frames, classes]` for each of `inputs`. Those of similar length are batched, which changes no result."""
    name, shape = graph.classifier, graph.pipeline.parts[graph.source].instance.output.shape
    lengths = lengths or [len(each) for each in inputs]
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    scores: dict[int, Samples] = {}
    while len(scores) < len(order):
        longest = lengths[order[len(scores)]]
        group = order[len(scores) : len(scores) + max(1, _BATCH_VALUES // (longest * math.prod(shape)))]
        batch = np.zeros((len(group), longest, *shape), np.float32)
        for row, index in enumerate(group):
            batch[row, : lengths[index]] = inputs[index]
        found = graph(batch, [lengths[index] for index in group], outputs=[name, *(usage.outputs if usage else ())])
        scores |= {index: found[name].row(row).cpu().numpy() for row, index in enumerate(group)}
        if usage:
            usage.add(found)
        progress("scoring", len(scores), len(order))
    return [scores[index] for index in range(len(order))]


def clip_scores(frames: Samples, exclusive: bool) -> Samples:
    """Exclusive scores average as logits, as they were trained. Others weigh each frame by its own score."""
    if exclusive:
        mean = np.exp(np.log(np.maximum(frames, 1e-30)).mean(0))
        return mean / mean.sum()
    return np.square(frames).sum(0) / np.maximum(frames.sum(0), 1e-30)
