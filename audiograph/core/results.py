"""What a graph gives back."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor

from audiograph.core.spec import Spec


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

    def fields(self, ended: bool = True, start: datetime | None = None) -> dict[str, Any]:
        """As JSON has it. With the recording's `start`, the onset's `time` comes last: in UTC, or with no zone."""
        times = {"onset": round(self.onset, 6), "offset": round(self.offset, 6) if ended else None}
        fields = {"label": self.label, **times, "score": round(self.score, 4)}
        if start is not None:
            time = (start.astimezone(UTC) if start.tzinfo else start) + timedelta(seconds=self.onset)
            fields["time"] = time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return fields


class Events(list[list[Event]]):
    """For each row, the events that have ended. `onsets` has those that have begun, as far as they have come."""

    def __init__(self, rows: Sequence[tuple[list[Event], list[Event]]]) -> None:
        super().__init__([ended for _, ended in rows])
        self.onsets = [begun for begun, _ in rows]

    def news(self, row: int) -> list[tuple[Event, bool]]:
        """A row's onsets and events in the order that they happened, each with whether it has ended."""
        both = [*((event, False) for event in self.onsets[row]), *((event, True) for event in self[row])]
        return sorted(both, key=lambda each: each[0].offset)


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
