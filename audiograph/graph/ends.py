"""The nodes outside the tensor graph: sources before it, decoders and sinks after it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, ClassVar, Literal, Protocol

import attrs
import numpy as np
from numpy.typing import NDArray

from audiograph.graph.options import NoOptions
from audiograph.graph.results import Event, Outputs
from audiograph.graph.spec import Spec

Samples = NDArray[np.float32]


@attrs.frozen
class Recording:
    """`read()` yields mono audio at the source's rate, in chunks of any size. It may raise `InputError`."""

    name: str
    read: Callable[[], Iterator[Samples]]


class Source:
    """Gives audio. Its `Config` has a `sample_rate`."""

    Config: ClassVar[type]

    def __init__(self, config: Any) -> None:
        self.config = config
        self.output = Spec.audio(config.sample_rate)

    @classmethod
    def accepts(cls, name: str) -> bool:
        """Whether this source reads the command line's INPUT `name`."""
        return False

    def recordings(self, names: Sequence[str]) -> Iterator[Recording]:
        """The recordings that `names` stand for; with no names, those that the options declare."""
        raise NotImplementedError


class Decoding(Protocol):
    """A decoder's progress through one recording."""

    def push(self, scores: Samples, end: float | None = None) -> tuple[list[Event], list[Event]]:
        """The events that began and that ended in `[frames, labels]`. The last call gives the `end` time."""


class Decoder:
    """Turns scores into events."""

    Config: ClassVar[type] = NoOptions

    def __init__(self, config: Any, scores: Spec) -> None:
        self.config = config
        self.input = self.output = scores

    def start(self) -> Decoding:
        raise NotImplementedError


class Sink:
    """Writes results to the stream that the user's command chose. A pipeline file cannot name a path."""

    Config: ClassVar[type] = NoOptions
    endings: ClassVar[tuple[str, ...]] = ()  # the endings of `--out` that pick this sink
    reads: ClassVar[Literal["events", "frames", "all"]] = "events"
    binary: ClassVar[bool] = False  # True if it needs `--out`

    def __init__(self, config: Any, sources: Mapping[str, Spec], file: BinaryIO, live: bool) -> None:
        self.config, self.sources, self.file, self.live = config, sources, file, live

    def write(self, recording: str, outputs: Outputs) -> None:
        """Take the next results of `sources`, each a batch of one."""
        raise NotImplementedError

    def end(self, recording: str) -> None:
        """Called after a recording's last results, also when it failed midway."""

    def close(self) -> None:
        """Called after the last recording."""

    def print(self, line: str) -> None:
        # File names that are no valid UTF-8 keep their bytes.
        self.file.write(f"{line}\n".encode(errors="surrogateescape"))
