"""The nodes that training fits to a dataset."""

from typing import Any, ClassVar, Literal

import attrs
from torch import Tensor

from audiograph.core.errors import OptionError, PipelineError
from audiograph.core.options import option
from audiograph.graph.bases import Pointwise
from audiograph.graph.block import Part
from audiograph.graph.node import Node

UNDONE = "activation undone"
ANOMALY, NUMBER = "anomaly", "value"  # what a head calls its output where the dataset has no name for it
_SMALLEST_SCORE = 1e-7  # float32 cannot tell a score from 1 any more finely


class Head(Node):
    """A node that predicts a dataset's targets. Subclass it beside another base: `class Mine(ag.Head, ag.Pointwise)`.

    Call `predict_labels` in the constructor, and give one value for each of `self.labels`. Training sets the option
    `labels`, and learns the head's weights by gradients. A head that writes `fit` is fitted by it instead.

    `targets` says what it needs from a dataset, and so what it gives:

    - `"labels"`: labelled recordings. It gives a score from 0 to 1 for each label.
    - `"numbers"`: a number in each of its columns. It gives those numbers.
    - `"normal"`: only normal sound. It must write `fit`, and gives one score from 0 to 1, which is high for an anomaly.
    """

    role = "head"
    targets: ClassVar[Literal["labels", "numbers", "normal"]] = "labels"
    has_weights: ClassVar[bool] = True  # False if it may run without being trained
    logits_part: ClassVar[str | None] = None  # in a block, the part that a loss reads, before any activation
    embedding_part: ClassVar[str | None] = None  # in a block, the part whose frames `fit` gets in place of the input
    memory: float = 0.0  # how many seconds of the past the frames of its `embedding_part` sum up
    period: float | None = None  # of numbers that go round, as angles do

    @attrs.frozen
    class Config:
        labels: tuple[str, ...] = option((), "`train` fills these in.")
        column: tuple[str, ...] = option(
            (), "The column or columns of the dataset's table that it learns. By default, the labels.", retrain=False
        )

    @attrs.frozen
    class NormalConfig:
        """The options of a head whose `targets` are `"normal"`."""

        labels: tuple[str, ...] = option((), "`train` fills this in.")
        column: tuple[str, ...] = option(
            (), "The column that says what is normal. By default, the labels.", retrain=False
        )
        normal: tuple[str, ...] = option(("normal",), "The labels that stand for normal sound.", retrain=False)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of its outputs. Before training there are stand-ins, so that the pipeline can be checked."""
        if self.targets == "numbers":
            return self.config.labels or getattr(self.config, "column", ()) or (NUMBER,)
        return self.config.labels or ((ANOMALY,) if self.targets == "normal" else tuple("0123456789"))

    def predict_labels(self, exclusive: bool = False) -> None:
        """Declare the output as one value for each label. `exclusive` says that a frame's scores sum to one."""
        if len(set(self.labels)) < len(self.labels):
            raise OptionError("labels", "each label may stand only once.")
        if self.targets == "normal" and not self.fits_itself:
            raise PipelineError("a head that hears only normal sound has no loss to learn from. Write its `fit`.")
        unit = "" if self.targets == "numbers" else None
        self.output = self.output.shaped((len(self.labels),)).with_(labels=self.labels, exclusive=exclusive, unit=unit)

    def fit(self, embeddings: Tensor, targets: Tensor) -> Any:
        """Optional. Set the head's weights from training frames `[n, *shape]` and their targets `[n, labels]`.

        The frames are in the order in which they were heard. Frames whose labels are in doubt are left out.
        """
        raise NotImplementedError

    @property
    def fits_itself(self) -> bool:
        """Whether this head has written `fit`."""
        return type(self).fit is not Head.fit

    def adapt(self, numbers: Tensor) -> None:
        """Optional, for numbers. Before training, it is shown those of all recordings, `[recordings, labels]`."""

    def encode(self, numbers: Tensor) -> Tensor:
        """Optional, for numbers. What its `logits_part` should give where `[..., labels]` are right."""
        return numbers


class _Logits(Pointwise):
    def compute(self, scores: Tensor) -> Tensor:
        if self.input.unit is not None:
            return scores
        return scores.clamp(min=1e-30).log() if self.input.exclusive else scores.logit(_SMALLEST_SCORE)


def undoing_part(name: str, head: Head) -> Part:
    """What a loss reads of a head that gives only its scores."""
    if not head.output.labels:
        raise PipelineError(f"The head `{name}` declares no labels. Call `self.predict_labels()` in its constructor.")
    return Part(f"{name}.{UNDONE}", _Logits(None, head.output), (name,))
