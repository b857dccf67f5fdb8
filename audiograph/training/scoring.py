"""Running a model over recordings, and turning each one's frames into one score for each class."""

from collections.abc import Sequence

import numpy as np
import torch

from audiograph.graph.ends import Samples
from audiograph.runtime.graph import Graph
from audiograph.training.progress import Progress, unwatched

_BATCH_VALUES = 2**20


@torch.no_grad()
def frame_scores(graph: Graph, inputs: Sequence[Samples], progress: Progress = unwatched) -> list[Samples]:
    """`[frames, classes]` for each input. Inputs of similar length are batched, which changes no result."""
    name = graph.classifier
    order = sorted(range(len(inputs)), key=lambda index: -len(inputs[index]))
    scores: dict[int, Samples] = {}
    while len(scores) < len(inputs):
        longest = inputs[order[len(scores)]]
        group = order[len(scores) :][: max(1, _BATCH_VALUES // longest.size)]
        batch = np.zeros((len(group), *longest.shape), np.float32)
        for row, index in enumerate(group):
            batch[row, : len(inputs[index])] = inputs[index]
        frames = graph(batch, [len(inputs[index]) for index in group], outputs=[name])[name]
        scores |= {index: frames.row(row).cpu().numpy() for row, index in enumerate(group)}
        progress("scoring", len(scores), len(inputs))
    return [scores[index] for index in range(len(inputs))]


def clip_scores(frames: Samples, exclusive: bool) -> Samples:
    """Exclusive scores average as logits, as they were trained. Others weigh each frame by its own score."""
    if exclusive:
        mean = np.exp(np.log(np.maximum(frames, 1e-30)).mean(0))
        return mean / mean.sum()
    return np.square(frames).sum(0) / np.maximum(frames.sum(0), 1e-30)
