"""What travels along an edge."""

import math
from fractions import Fraction
from typing import Any

import attrs

from audiograph.core.duration import Duration


@attrs.frozen
class Spec:
    """Tensors on an edge are `[batch, frames, *shape]`. Frame k stands at `origin + k / rate` seconds."""

    shape: tuple[int, ...]
    rate: Fraction
    sample_rate: int
    origin: Fraction = Fraction(0)
    labels: tuple[str, ...] = ()  # one per feature, when the features are class scores
    exclusive: bool = False  # whether those scores sum to one
    hertz: tuple[float, ...] = ()  # one per feature, when the features are frequency bands
    floor: float | None = 1e-6  # energies below it are noise; None for features that are already compressed
    choices: tuple[Fraction, ...] = ()  # in seconds, one per feature, when the features weigh lengths of context

    @classmethod
    def audio(cls, sample_rate: int) -> "Spec":
        return cls((), Fraction(sample_rate), sample_rate)

    @property
    def is_audio(self) -> bool:
        return not self.shape

    @property
    def features(self) -> int:
        return math.prod(self.shape)

    def frames(self, duration: Duration, least: int = 1) -> int:
        """The nearest whole number of this edge's frames (samples, for audio), and at least `least`."""
        per_unit = {"s": self.rate, "samples": self.rate / self.sample_rate, "frames": Fraction(1)}
        return max(least, math.floor(duration.amount * per_unit[duration.unit] + Fraction(1, 2)))

    def seconds(self, index: Any) -> Any:
        """The time of frame `index`, an int or an integer array, with no error that grows along a stream."""
        return float(self.origin) + index * self.rate.denominator / self.rate.numerator

    def shaped(self, shape: tuple[int, ...] | None) -> "Spec":
        """The same frames holding new features. `None` keeps the features and their meaning."""
        return self if shape is None else Spec(tuple(shape), self.rate, self.sample_rate, self.origin)

    def with_(self, **changes: Any) -> "Spec":
        return attrs.evolve(self, **changes)
