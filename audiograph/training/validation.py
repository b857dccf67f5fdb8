"""What validation data is used for: the learning curve, and each label's threshold."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from audiograph.core.ends import Decoder, Samples
from audiograph.data.dataset import UNSURE
from audiograph.data.takes import Take
from audiograph.pipeline.build import Pipeline
from audiograph.runtime.graph import Graph
from audiograph.training.scoring import clip_scores, frame_scores

_CANDIDATES = np.linspace(0.3, 0.9, 13)
_LEAST_EXAMPLES = 3
_LEAST_GAIN = 0.02  # of F1: a smaller one is noise
log = logging.getLogger(__name__)


class Validation:
    def __init__(self, graph: Graph, takes: Sequence[Take]) -> None:
        self.graph, self.takes = graph, takes
        self._truth: Samples | None = None

    def score(self) -> dict[str, float]:
        if not self.takes:
            return {}
        spec, scores = self.graph.scores, frame_scores(self.graph, [take.values for take in self.takes])
        if any(take.clip.marks is not None or len(take.clip.labels) != 1 for take in self.takes):
            f1 = [_f1(*self._frames(scores, label), 0.5) for label in range(len(spec.labels))]
            return {"validation_frame_f1": float(np.mean(f1))}
        guesses = [spec.labels[clip_scores(frames, spec.exclusive).argmax()] for frames in scores]
        right = [guess in take.clip.labels for guess, take in zip(guesses, self.takes, strict=True)]
        return {"validation_accuracy": float(np.mean(right))}

    def tuned_pipeline(self, keep: Mapping[str, Any]) -> Pipeline:
        """The pipeline, with the `on` of each label that gives the best frame F1. Options in `keep` stay."""
        pipeline, labels = self.graph.pipeline, self.graph.scores.labels
        if not self.takes:
            return pipeline
        scores = frame_scores(self.graph, [take.values for take in self.takes])
        parts = dict(pipeline.parts)
        for name in pipeline.named(Decoder):
            config = parts[name].config
            if hasattr(config, "on") and parts[name].inputs == (self.graph.head,) and f"{name}.on" not in keep:
                on, off = parts[name].instance.on, parts[name].instance.off
                floors = off if getattr(config, "off", None) is not None else [0.0] * len(labels)
                best = {label: self._best(scores, i, on[i], floors[i]) for i, label in enumerate(labels) if on[i] <= 1}
                parts[name] = attrs.evolve(parts[name], config=attrs.evolve(config, on=best))
                log.info("Thresholds: %s", ", ".join(f"{label} {value:g}" for label, value in best.items()))
        return attrs.evolve(pipeline, parts=parts)

    def _best(self, scores: Sequence[Samples], label: int, given: float, floor: float) -> float:
        name = self.graph.scores.labels[label]
        marks = ([m.label for m in take.clip.marks] if take.clip.marks else take.clip.labels for take in self.takes)
        if sum(each.count(name) for each in marks) < _LEAST_EXAMPLES:
            return given
        found, truth = self._frames(scores, label)
        f1 = {round(float(c), 2): _f1(found, truth, c) for c in _CANDIDATES if c >= floor} | {
            given: _f1(found, truth, given)
        }
        return min((c for c in f1 if f1[c] >= max(f1.values()) - _LEAST_GAIN), key=lambda c: abs(c - given))

    def _frames(self, scores: Sequence[Samples], label: int) -> tuple[Samples, Samples]:
        """One label's scores and truth, over all the frames where the truth is known."""
        if self._truth is None:
            spec, pairs = self.graph.scores, zip(self.takes, scores, strict=True)
            self._truth = np.concatenate(
                [t.activity_at(list(spec.labels), spec.seconds(np.arange(len(s)))) for t, s in pairs]
            )
        truth = self._truth[:, label]
        return np.concatenate([frames[:, label] for frames in scores])[truth != UNSURE], truth[truth != UNSURE]


def _f1(scores: Samples, truth: Samples, threshold: float) -> float:
    found = scores >= threshold
    return float(2 * (found * truth).sum() / max(1, found.sum() + truth.sum()))
