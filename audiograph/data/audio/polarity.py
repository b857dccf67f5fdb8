"""Hearing stereo of which one channel is wired backwards, so that its plain mean would cancel."""

import numpy as np
from numpy.typing import NDArray

from audiograph.core.samples import LOUDEST, Samples

_PROBES = 32  # in a block of about 10 ms
_MEMORY = 30  # seconds
_CANCELS, _RECOVERS = 10, 2  # the energy of the channels' difference over that of their sum
_PROOF = 60  # decibels of cancelling, summed over blocks in a row: a clear case is decided by its first block


class Polarity:
    """Turns the second channel over while the two cancel. It decides for fixed blocks, so chunking changes nothing."""

    def __init__(self, rate: int) -> None:
        self._stride = rate // 3200 | 1  # odd, so that no round frequency falls between the probes
        self._block = _PROBES * self._stride
        self._decay = 1 - self._block / (rate * _MEMORY)
        self._held: Samples = np.zeros((0, 2), np.float32)
        self._energy = np.zeros((2, 1))  # of the sum and of the difference, so far
        self._inverted, self._evidence, self._done = False, 0.0, 0
        self.first_inverted: int | None = None  # the sample

    def push(self, chunk: Samples) -> Samples:
        """`[samples, 2]`. A block that is not whole yet is held back."""
        samples = np.concatenate([self._held, chunk]) if len(self._held) else chunk
        whole = len(samples) - len(samples) % self._block
        samples, self._held = samples[:whole], samples[whole:].copy()
        if whole and (inverted := self._decide(*self._energies(samples))).any():
            if self.first_inverted is None:
                self.first_inverted = self._done + int(inverted.argmax()) * self._block
            samples = samples.copy()
            samples.reshape(-1, self._block, 2)[:, :, 1] *= np.where(inverted, -1, 1).astype(np.float32)[:, None]
        self._done += whole
        return samples

    def finish(self) -> Samples:
        held, self._held = self._held, self._held[:0]
        self._done += len(held)
        return held * np.array([1, -1], np.float32) if self._inverted else held

    def _energies(self, samples: Samples) -> NDArray[np.float64]:
        """`[2, blocks]`, with a fading memory. Steps between probes leave out rumble, which cancels by chance."""
        left, right = samples[:: self._stride].T
        probes = np.stack([left + right, left - right]).reshape(2, -1, _PROBES)
        steps = probes[..., 1:] - probes[..., :-1]
        own = np.einsum("cbp,cbp->cb", steps, steps)
        own[:, ~(own.sum(0) < LOUDEST**2)] = 0
        fading = self._decay ** np.arange(1, own.shape[1] + 1)
        energies: NDArray[np.float64] = fading * (self._energy + np.cumsum(own / fading, 1))
        self._energy = energies[:, -1:]
        return energies

    def _decide(self, summed: NDArray[np.float64], differing: NDArray[np.float64]) -> NDArray[np.bool_]:
        cancels, recovers = differing > _CANCELS * summed, differing < _RECOVERS * summed
        inverted = np.full(len(summed), self._inverted)
        if not (recovers if self._inverted else cancels).any():
            self._evidence = 0
            return inverted
        decibels = 10 * np.log10((differing + 1e-30) / (summed + 1e-30))
        for index in range(len(summed)):
            self._evidence = self._evidence + decibels[index] if cancels[index] else 0
            self._inverted = inverted[index] = not recovers[index] if self._inverted else self._evidence >= _PROOF
        return inverted
