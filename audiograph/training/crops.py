"""Drawing batches of labelled crops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from audiograph.data.dataset import UNSURE, Mark
from audiograph.data.takes import Take
from audiograph.training.batch import Batch


class Crops:
    """Draws a class, then a recording or mark of it, then a crop around a moment at which it sounds.

    Background counts as a class: recordings with no label and, if `unmarked`, the time between marks.
    """

    def __init__(
        self,
        takes: Sequence[Take],
        labels: Sequence[str],
        rate: Any,
        cell: int,
        crop: int,
        balance: bool,
        unmarked: bool,
        background_share: float = 0.0,
    ) -> None:
        self.labels, self.rate, self.cell, self.unmarked = list(labels), rate, cell, unmarked
        self.cells = -(-min(crop, max(len(take.values) for take in takes)) // cell)
        groups: dict[str | None, list[tuple[Take, Mark | None]]] = {}
        for take in takes:
            for mark in take.clip.marks or ():
                groups.setdefault(mark.label, []).append((take, mark))
            for label in take.clip.labels if take.clip.marks is None else ():
                groups.setdefault(label, []).append((take, None))
            if unmarked if take.clip.marks is not None else not take.clip.labels:
                # Long recordings hold more background.
                groups.setdefault(None, []).extend([(take, None)] * -(-len(take.levels) // (8 * self.cells)))
        self._groups = list(groups.values()) if balance else [[each for group in groups.values() for each in group]]
        self._background, self._extra = groups.get(None, []), 0.0
        own = 1 / len(groups) if balance else len(self._background) / len(self._groups[0])
        if self._background and own < background_share:
            self._extra = (background_share - own) / (1 - own)

    def draw(self, size: int, random: np.random.Generator) -> Batch:
        return self.draw_with_takes(size, random)[0]

    def draw_with_takes(self, size: int, random: np.random.Generator) -> tuple[Batch, list[Take]]:
        values = np.zeros((size, self.cells * self.cell, *self._groups[0][0][0].values.shape[1:]), np.float32)
        activity = np.zeros((size, self.cells, len(self.labels)), np.float32)
        labels = np.zeros((size, len(self.labels)), np.float32)
        lengths, takes = [], []
        for row in range(size):
            group = self._groups[random.integers(len(self._groups))]
            if self._extra and random.random() < self._extra:
                group = self._background
            take, mark = group[random.integers(len(group))]
            start = self._moment(take, mark, random) - int(random.integers(self.cells))
            start = int(np.clip(start, 0, max(0, len(take.levels) - self.cells)))
            crop = take.values[start * self.cell : (start + self.cells) * self.cell]
            values[row, : len(crop)] = crop
            lengths.append(len(crop))
            takes.append(take)
            span = self.labels, start, min(start + self.cells, len(take.levels))
            own = take.activity(*span)
            labels[row] = (take.marked(*span) if take.clip.unknown else own).max(0) > 0
            if take.clip.marks is not None and not self.unmarked:
                own[own.max(1) < 1] = UNSURE
            activity[row, : len(own)] = own
        tensors = map(torch.from_numpy, (values, np.array(lengths), labels, activity))
        presumed = torch.tensor([take.clip.presumed for take in takes])
        batch = Batch(*tensors, self.cell, self.rate)  # type: ignore[call-arg,arg-type]
        return batch.with_(presumed=presumed), takes

    def _moment(self, take: Take, mark: Mark | None, random: np.random.Generator) -> int:
        if mark is not None:
            return int(random.uniform(mark.onset, mark.offset) * take.cells_a_second)
        if take.clip.marks is not None or not take.clip.labels:
            return int(random.integers(len(take.levels)))
        weights = np.cumsum(take.levels + 1e-12, dtype=np.float64)
        return int(np.searchsorted(weights, random.random() * weights[-1]))
