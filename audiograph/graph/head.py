"""The nodes that training fits to a dataset."""

from typing import Any, ClassVar, Literal

import attrs
from torch import Tensor

from audiograph.core.errors import OptionError, PipelineError
from audiograph.core.options import option
from audiograph.graph.bases import Pointwise
from audiograph.graph.block import Wired
from audiograph.graph.node import Node

UNDONE = "activation undone"
_SMALLEST_SCORE = 1e-7  # float32 cannot tell a score from 1 any more finely


class Head(Node):
    """A node that predicts a dataset's targets. Subclass it beside another base: `class Mine(ag.Head, ag.Pointwise)`.

    Call `predict_labels` in the constructor, and give a score from 0 to 1 for each of `self.labels`. Training sets the
    option `labels`, and learns the head's weights by gradients. A head that writes `fit` is fitted by it instead.
    """

    role = "head"
    targets: ClassVar[Literal["labels"]] = "labels"  # what it needs from a dataset
    has_weights: ClassVar[bool] = True  # False if it may run without being trained
    logits_part: ClassVar[str | None] = None  # in a block, a part that has the scores before their activation

    @attrs.frozen
    class Config:
        labels: tuple[str, ...] = option((), "`train` fills these in. Until then there are ten, from `0`.")

    @property
    def labels(self) -> tuple[str, ...]:
        """The dataset's labels. Before training there are ten stand-ins, so that the pipeline can be checked."""
        return self.config.labels or tuple("0123456789")

    def predict_labels(self, exclusive: bool = False) -> None:
        """Declare the output as one score for each label. `exclusive` says that a frame's scores sum to one."""
        if len(set(self.labels)) < len(self.labels):
            raise OptionError("labels", "each label may stand only once.")
        self.output = self.output.shaped((len(self.labels),)).with_(labels=self.labels, exclusive=exclusive)

    def fit(self, embeddings: Tensor, targets: Tensor) -> Any:
        """Optional. Set the head's weights from all training frames `[n, *shape]` and their targets `[n, labels]`."""
        raise NotImplementedError

    @property
    def fits_itself(self) -> bool:
        """Whether this head has written `fit`."""
        return type(self).fit is not Head.fit


class _Logits(Pointwise):
    def compute(self, scores: Tensor) -> Tensor:
        return scores.clamp(min=1e-30).log() if self.input.exclusive else scores.logit(_SMALLEST_SCORE)


def logits_stage(name: str, head: Head) -> Wired:
    """What a loss reads of a head that gives only its scores."""
    if not head.output.labels:
        raise PipelineError(f"The head `{name}` declares no labels. Call `self.predict_labels()` in its constructor.")
    return Wired(f"{name}.{UNDONE}", _Logits(None, head.output), (name,))
