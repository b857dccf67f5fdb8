"""How like an example a stretch is.

A stretch is the mean of its frames, less most of the mean of the seconds around it, which is its background. Stretches
are compared after whitening: a direction in which the searched audio varies anyway counts for less. That leaves one
product for each frame. Only the best stretches are then looked at in full.
"""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np
import scipy.linalg

from audiograph.core.samples import Samples

SURROUNDINGS = 8.0  # seconds on each side of a stretch, at the least
SUBTRACTED = 0.8  # not all, so that a sound that goes on and on is still found
_SHRINKAGE = 10  # in mean variances: only the strongest directions are turned down
_MOST_VALUES = 2048  # that are whitened together


class Whitening:
    """Of frames that are made of parts with the given `sizes`. Each part is whitened on its own."""

    def __init__(self, sample: Samples, mean: Samples, sizes: Sequence[int]) -> None:
        self.mean = mean
        self._parts = []
        for start, end in itertools.pairwise(itertools.accumulate(sizes, initial=0)):
            for first in range(start, end, _MOST_VALUES):
                part = slice(first, min(first + _MOST_VALUES, end))
                self._parts.append((part, _factor(sample[:, part] - self.mean[part])))

    def lengths(self, vectors: Samples) -> Samples:
        """Of `[n, values]`, once whitened."""
        parts = [scipy.linalg.solve_triangular(factor, vectors[:, part].T, lower=True) for part, factor in self._parts]
        return np.linalg.norm(np.concatenate(parts), axis=0)

    def weights(self, vector: Samples) -> Samples:
        """Their product with another vector is that of the two whitened ones."""
        return np.concatenate([scipy.linalg.cho_solve((factor, True), vector[part]) for part, factor in self._parts])


def _factor(centred: Samples) -> Samples:
    covariance = centred.T @ centred / np.float32(len(centred))
    covariance[np.diag_indices_from(covariance)] += _SHRINKAGE * covariance.diagonal().mean() or 1
    return scipy.linalg.cholesky(covariance.T, lower=True, overwrite_a=True)


@attrs.frozen
class Window:
    """A stretch of `count` frames, and the `reach` of its surroundings. Outside a recording lies the usual frame."""

    count: int
    reach: int

    @classmethod
    def of(cls, count: int, hop: float) -> Window:
        return cls(count, max(round(SURROUNDINGS / hop), 4 * count))

    def vector(self, frames: Samples, first: int, usual: Samples) -> Samples:
        """The stretch from `first` on, of a recording's `frames`."""
        around = frames[max(0, first - self.reach) : first + self.count + self.reach]
        sums = [part.sum(0) - len(part) * usual for part in (frames[first : first + self.count], around)]
        return self._contrast(*sums)

    def along(self, values: Samples, recordings: Sequence[slice]) -> np.ndarray:
        """`vector` from every frame on, for one value a frame. A frame of none of the `recordings` gets 0."""
        gap = self.count + self.reach  # with so many zeros between recordings, one running sum serves them all
        places = [slice(own.start + number * gap, own.stop + number * gap) for number, own in enumerate(recordings)]
        size, found = len(values) + len(recordings) * gap, np.zeros(len(values))
        sums = np.zeros(size + gap + self.reach)
        for own, place in zip(recordings, places, strict=True):
            sums[self.reach + 1 :][place] = values[own]
        np.cumsum(sums, out=sums)
        first, start, end, last = (sums[at : at + size] for at in (0, self.reach, gap, gap + self.reach))
        spread = self._contrast(end - start, last - first)
        for own, place in zip(recordings, places, strict=True):
            found[own] = spread[place]
        return found

    def _contrast(self, inside: np.ndarray, around: np.ndarray) -> np.ndarray:
        return inside / self.count - around * (SUBTRACTED / (self.count + 2 * self.reach))
