"""Drawing batches of labelled crops."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from audiograph.data.batch import UNSURE, Batch
from audiograph.data.dataset import Clip
from audiograph.data.decoded import Decoded
from audiograph.graph.ends import Samples

_CELLS_A_SECOND = 50
_HOLD_CELLS = 10  # a sound counts as going on for this long after a loud moment
_SURE_DB, _SILENT_DB = -20, -50  # from the clip's loudest cell


class Crops:
    """Draws a class, then one of its clips, then a crop around a moment at which that class sounds."""

    def __init__(self, decoded: Decoded, labels: Sequence[str], crop: int) -> None:
        self.decoded, self.labels = decoded, list(labels)
        self.cell = decoded.sample_rate // _CELLS_A_SECOND
        self.cells = -(-min(crop, max(map(len, decoded.audio))) // self.cell)
        self._levels = [_levels(audio, self.cell) for audio in decoded.audio]
        members = [[i for i, clip in enumerate(decoded.clips) if label in clip.labels] for label in labels]
        self._classes = [clips for clips in members if clips]

    def draw(self, size: int, random: np.random.Generator) -> Batch:
        audio = np.zeros((size, self.cells * self.cell), np.float32)
        activity = np.zeros((size, self.cells, len(self.labels)), np.float32)
        lengths = []
        for row in range(size):
            members = self._classes[random.integers(len(self._classes))]
            index = members[random.integers(len(members))]
            levels = self._levels[index]
            weights = np.cumsum(levels + 1e-12)
            moment = np.searchsorted(weights, random.random() * weights[-1])
            start = int(np.clip(moment - random.integers(self.cells), 0, max(0, len(levels) - self.cells)))
            crop = self.decoded.audio[index][start * self.cell : (start + self.cells) * self.cell]
            audio[row, : len(crop)] = crop
            lengths.append(len(crop))
            self._mark(activity[row], self.decoded.clips[index], levels, start)
        labels = torch.from_numpy(activity.max(1) > 0).float()
        tensors = torch.from_numpy(audio), torch.tensor(lengths), labels, torch.from_numpy(activity)
        return Batch(*tensors, self.cell, self.decoded.sample_rate)

    def _mark(self, activity: Samples, clip: Clip, levels: NDArray[np.float64], start: int) -> None:
        sounding = _sounding(levels)[start : start + self.cells]
        for label in clip.labels:
            activity[: len(sounding), self.labels.index(label)] = sounding


def _levels(audio: Samples, cell: int) -> NDArray[np.float64]:
    """Each cell's standard deviation, which a constant offset does not raise."""
    whole = len(audio) // cell * cell
    rest = [audio[whole:].std()] if whole < len(audio) else []
    return np.append(audio[:whole].reshape(-1, cell).std(1), rest).astype(np.float64)


def _sounding(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """A clip's label has no times. It surely holds where the clip is loud, and not where it is near silent."""
    held = np.lib.stride_tricks.sliding_window_view(np.pad(levels, (_HOLD_CELLS, 0)), _HOLD_CELLS + 1).max(1)
    sure, audible = (held > levels.max() * 10 ** (db / 20) for db in (_SURE_DB, _SILENT_DB))
    return np.where(sure, 1.0, np.where(audible, UNSURE, 0.0))
