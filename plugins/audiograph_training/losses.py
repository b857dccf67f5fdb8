from typing import ClassVar

import attrs
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, huber_loss, logsigmoid

import audiograph as ag


@attrs.frozen
class CrossEntropy:
    """For exclusive classes. Takes soft labels."""

    smoothing: float = ag.option(0.0, "The share of each label that is spread over all classes.", low=0, high=1)

    def __call__(self, logits: Tensor, targets: Tensor, exclusive: bool) -> Tensor:
        return -torch.lerp(targets, targets.mean(-1, keepdim=True), self.smoothing) * logits.log_softmax(-1)


@attrs.frozen
class Binary:
    """Cross-entropy for each class on its own."""

    def __call__(self, logits: Tensor, targets: Tensor, exclusive: bool) -> Tensor:
        return binary_cross_entropy_with_logits(logits, targets, reduction="none")


@attrs.frozen
class Focal:
    """Cross-entropy times `(1 - p) ** gamma`, which spares what is already right. Takes soft labels."""

    gamma: float = ag.option(2.0, "At 0 this is plain cross-entropy.", low=0)

    def __call__(self, logits: Tensor, targets: Tensor, exclusive: bool) -> Tensor:
        if exclusive:
            return targets * self._term(logits.log_softmax(-1))
        return targets * self._term(logsigmoid(logits)) + (1 - targets) * self._term(logsigmoid(-logits))

    def _term(self, log_p: Tensor) -> Tensor:
        # The floor keeps the gradient finite at p = 1 when gamma is below 1.
        return -log_p * (-torch.expm1(log_p)).clamp(min=1e-12) ** self.gamma


@attrs.frozen
class Absolute:
    """For numbers: the size of the error, which a few wrong labels do not sway."""

    targets: ClassVar[str] = "numbers"

    def __call__(self, logits: Tensor, targets: Tensor, exclusive: bool) -> Tensor:
        return (logits - targets).abs()


@attrs.frozen
class Squared:
    """For numbers: the squared error, which most avoids large ones."""

    targets: ClassVar[str] = "numbers"

    def __call__(self, logits: Tensor, targets: Tensor, exclusive: bool) -> Tensor:
        return (logits - targets).square()


@attrs.frozen
class Huber:
    """For numbers: squared for small errors, and growing as the error does for large ones."""

    targets: ClassVar[str] = "numbers"
    delta: float = ag.option(0.5, "Where the two meet. A `regressor` counts in its column's deviations.", low=1e-6)

    def __call__(self, logits: Tensor, targets: Tensor, exclusive: bool) -> Tensor:
        return huber_loss(logits, targets, reduction="none", delta=self.delta) / self.delta
