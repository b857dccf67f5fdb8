"""What a graph gives back."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor

from audiograph.graph.spec import Spec


@attrs.define(eq=False)
class Frames:
    """A node's output. `values` is `[batch, frames, *shape]`, with zeros after each row's length."""

    values: Tensor
    spec: Spec
    counts: Sequence[int]
    starts: Sequence[int]  # the number, in its recording, of each row's first frame

    @property
    def lengths(self) -> Tensor:
        """`[batch]`: how many frames of each row are real."""
        return torch.tensor(self.counts, dtype=torch.int64, device=self.values.device)

    @property
    def times(self) -> Tensor:
        """`[batch, frames]`: seconds from the start of the recording, in float64 on the CPU."""
        return torch.from_numpy(self.spec.seconds(np.add.outer(self.starts, np.arange(self.values.shape[1]))))

    def index_at(self, times: Tensor) -> Tensor:
        """For `[batch, n]` times in seconds, the latest of each row's frames that is not after them."""
        index = ((times - float(self.spec.origin)) * float(self.spec.rate) + 1e-6).long().to(self.values.device)
        return torch.minimum(index - index.new_tensor(self.starts)[:, None], self.lengths[:, None] - 1).clamp(min=0)

    def row(self, index: int) -> Tensor:
        """The real frames of one row."""
        return self.values[index, : self.counts[index]]


@attrs.frozen
class Event:
    """Times are seconds from the start of the recording. `score` is the event's highest."""

    label: str
    onset: float
    offset: float
    score: float


class Events(list[list[Event]]):
    """For each row, the events that have ended. `onsets` has those that have begun, as far as they have come."""

    def __init__(self, rows: Sequence[tuple[list[Event], list[Event]]]) -> None:
        super().__init__([ended for _, ended in rows])
        self.onsets = [begun for begun, _ in rows]


@attrs.frozen
class LearnedFilters:
    """A filterbank before and after training, in hertz. A module's method `learned_filters` gives one."""

    start_centres: list[float]
    start_widths: list[float]
    centres: list[float]
    widths: list[float]


Outputs = dict[str, Any]  # by node name: `Events` from a decoder, `Frames` from all others


def one_row(outputs: Outputs, row: int) -> Outputs:
    """A batch of one."""
    return {
        name: Events([(each.onsets[row], each[row])])
        if isinstance(each, Events)
        else Frames(each.values[row : row + 1, : each.counts[row]], each.spec, [each.counts[row]], [each.starts[row]])
        for name, each in outputs.items()
    }
