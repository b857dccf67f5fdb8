"""The nodes outside the tensor graph: sources before it, decoders and sinks after it."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Literal, Protocol

import attrs
import numpy as np
from numpy.typing import NDArray

from audiograph.core.arrivals import Arrivals
from audiograph.core.clock import Timeline
from audiograph.core.events import Event
from audiograph.core.files import inside, numbered, whole_file
from audiograph.core.frames import Outputs
from audiograph.core.options import Configurable
from audiograph.core.spec import Spec

Samples = NDArray[np.float32]
"""A NumPy array of float32. Audio is `[samples]`, from -1 to 1."""


@attrs.define(eq=False)
class Recording:
    """`read()` yields audio at the source's rate, in chunks of any size. It may raise `InputError`.

    A chunk is `[samples]`, or `[samples, channels]` if the source's `output` has several channels.
    """

    name: str
    read: Callable[[], Iterator[Samples]]
    live: bool = False  # True if the audio arrives as it is recorded
    start: datetime | None = None  # of the first sample, if known; naive if its zone is not. `read` may set it
    path: Path | None = None
    channel: int | None = None  # from 1, if it is one channel of its file
    _timeline: Timeline | None = attrs.field(default=None, init=False, repr=False)

    def time_at(self, seconds: float) -> datetime | None:
        """When the audio at `seconds` was recorded. For live audio, that is not always `start` plus `seconds`."""
        start = self._start_for(seconds)
        return start and start + timedelta(seconds=seconds)

    def fields(self, event: Event, ended: bool = True) -> dict[str, Any]:
        """An event as JSON has it, with its `time` if that is known."""
        return event.fields(ended, self._start_for(event.onset))

    def arrivals(self, sample_rate: int) -> Arrivals:
        """For a live `read`: what goes through `passing(chunks)` of the result is timed by the wall clock."""
        timeline = Timeline()

        def mark(seconds: float, origin: float) -> None:
            timeline.mark(seconds, origin)
            if not seconds:
                self.follow(timeline)

        return Arrivals(self.name, sample_rate, mark)

    def follow(self, timeline: Timeline) -> None:
        """Take the times from a clock's timeline, which has its first mark."""
        self.start, self._timeline = datetime.fromtimestamp(timeline.origin_at(0), UTC), timeline

    def _start_for(self, seconds: float) -> datetime | None:
        return datetime.fromtimestamp(self._timeline.origin_at(seconds), UTC) if self._timeline else self.start


def short_path(recording: Recording) -> list[str]:
    """The folders and the stem of a recording's name, for naming what is made from it."""
    name, mark, channel = recording.name.rpartition("#") if recording.name[-3:].count("#") else (recording.name, "", "")
    path = Path(name)
    folders = path.parent.parts[-2:] if path.is_absolute() else path.parent.parts
    return [*(part for part in folders if part not in ("..", path.anchor)), path.stem + mark + channel]


class Source(Configurable):
    """Gives audio. Its `Config` has a `sample_rate`."""

    role = "source"
    rank: ClassVar[int] = 50  # of the sources that accept an input, the lowest reads it

    def __init__(self, config: Any) -> None:
        self.config = config
        self.output = Spec.audio(config.sample_rate)

    @property
    def channel(self) -> int | str:
        """What it hears of a recording: a channel from 1, `mix`, `each` on its own, or `all`."""
        return "mix"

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


class Decoder(Configurable):
    """Turns scores into events. Its constructor gets `config` and the spec of the scores. Write `start`."""

    role = "decoder"
    threshold_option: ClassVar[str] = "on"  # where training writes its `thresholds`, as a map by label

    def __init__(self, config: Any, scores: Spec) -> None:
        self.config = config
        self.input = self.output = scores

    def start(self) -> Decoding:
        """Begin one recording or stream."""
        raise NotImplementedError

    def thresholds(self) -> dict[str, tuple[float, float]]:
        """For each label whose threshold training may choose: the one in force, and the lowest that it may be."""
        return {}

    def settings(self) -> dict[str, Any]:
        """What an exported model should tell the program that decodes its scores."""
        return {}


@attrs.frozen
class Target:
    """Where the user's command lets a sink write. A pipeline file cannot name a path."""

    file: BinaryIO
    folder: Path | None  # in place of `file`, for a sink that has "" among its endings
    live: bool
    recordings: int
    url: str | None = attrs.field(default=None, repr=False)  # in place of `file`, for a sink that has `schemes`
    onsets: bool = False  # True if the user wants to hear of each event as it starts
    source: str = ""  # the name of the node whose audio is that of the recordings


class Sink(Configurable):
    """Writes results to its target."""

    role = "sink"
    endings: ClassVar[tuple[str, ...]] = ()  # the endings of `--out` that pick this sink
    schemes: ClassVar[tuple[str, ...]] = ()  # or the schemes of the URLs that it sends to
    reads: ClassVar[Literal["events", "frames", "audio", "audio and events", "all"]] = "events"
    terminal: ClassVar[bool] = False  # True if it is only a display, which any `--out` replaces
    announces: ClassVar[bool] = False  # True if it follows the target's `onsets`
    binary: ClassVar[bool] = False  # True if it needs `--out`
    appends: ClassVar[bool] = False  # True if live results are added to the file as they come
    interleaves: ClassVar[bool] = False  # True if it can take several recordings' results in any order

    def __init__(self, config: Any, sources: Mapping[str, Spec], target: Target) -> None:
        """`sources` has the spec of each node that the sink reads, by name. `self.file` is the target's open file."""
        self.config, self.sources, self.target, self.file = config, sources, target, target.file

    def write(self, recording: Recording, outputs: Outputs) -> None:
        """Take the next results of `sources`, each a batch of one."""
        raise NotImplementedError

    def end(self, recording: Recording, seconds: float) -> None:
        """Called with a recording's length after its last results, also when it failed midway."""

    def close(self) -> None:
        """Called after the last recording. A sink with a URL raises `ConnectionError` if results were lost."""

    def print(self, line: str) -> None:
        """Write one line to the target."""
        # File names that are no valid UTF-8 keep their bytes.
        self.file.write(f"{line}\n".encode(errors="surrogateescape"))

    def create(self, *names: str, ending: str) -> AbstractContextManager[BinaryIO]:
        """A new file in the target's folder. Whatever `names` hold, it stays inside, and replaces nothing."""
        assert self.target.folder is not None
        stem = inside(self.target.folder, names)
        stem.parent.mkdir(parents=True, exist_ok=True)
        paths = (numbered(stem, number, ending) for number in itertools.count(1))
        return whole_file(next(path for path in paths if not path.exists()))
