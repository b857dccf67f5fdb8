"""Labelled recordings, and the plugins that read them."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

import attrs


@attrs.frozen
class Mark:
    """A labelled stretch of a recording, in seconds."""

    label: str
    onset: float
    offset: float
    low_hz: float | None = None


@attrs.frozen
class Clip:
    """A recording with its labels. `marks` is None where the labels have no times."""

    path: Path
    labels: tuple[str, ...]
    marks: tuple[Mark, ...] | None = None
    fold: int | None = None
    split: str | None = None  # "train", "validation" or "test"
    source: str = attrs.field(default=attrs.Factory(lambda self: str(self.path), takes_self=True))


class DatasetReader:
    """Reads one layout. Of the readers that recognise a path, the one with the lowest `rank` is used."""

    rank: ClassVar[int] = 50

    def __init__(self, path: Path, label_column: str | None = None) -> None:
        self.path, self.label_column = path, label_column

    def recognises(self) -> bool:
        raise NotImplementedError

    def clips(self) -> Iterable[Clip]:
        raise NotImplementedError
