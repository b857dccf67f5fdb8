"""The tab-separated tables of DCASE, Audacity and Raven. Each is sorted by onset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import audiograph as ag


def _line(*cells: object) -> str:
    texts = [ag.printable(cell) if isinstance(cell, str) else cell for cell in cells]
    return ag.csv_line([f"{cell:.6f}" if isinstance(cell, float) else cell for cell in texts], "\t")


class WholeRecordings(ag.Sink):
    """Collects each recording's events for `table`."""

    header: tuple[str, ...] = ()

    def __init__(self, config: Any, sources: Mapping[str, ag.Spec], target: ag.Target) -> None:
        super().__init__(config, sources, target)
        self._events: list[ag.Event] = []
        if self.header:
            self.print(_line(*self.header))

    def table(self, recording: ag.Recording, events: list[ag.Event], seconds: float) -> None:
        raise NotImplementedError

    def write(self, recording: ag.Recording, outputs: ag.Outputs) -> None:
        self._events += [event for events in outputs.values() for event in events[0]]

    def end(self, recording: ag.Recording, seconds: float) -> None:
        events, self._events = sorted(self._events, key=lambda event: (event.onset, event.label)), []
        self.table(recording, events, seconds)


class Dcase(WholeRecordings):
    """DCASE's table of timed events. A recording without any gets a row with empty fields."""

    endings = (".tsv", ".txt")
    header = ("filename", "onset", "offset", "event_label")

    def table(self, recording: ag.Recording, events: list[ag.Event], seconds: float) -> None:
        for event in events:
            self.print(_line(recording.name, event.onset, event.offset, event.label))
        if not events:
            self.print(_line(recording.name, "", "", ""))


class Audacity(WholeRecordings):
    """A label track. For several recordings, `--out` names a folder, which gets a track for each."""

    endings = (".txt", "")

    def __init__(self, config: Any, sources: Mapping[str, ag.Spec], target: ag.Target) -> None:
        if target.recordings > 1 and target.folder is None:
            raise ag.AudiographError("An Audacity track is of one recording. For several, give --out a folder.")
        super().__init__(config, sources, target)

    def table(self, recording: ag.Recording, events: list[ag.Event], seconds: float) -> None:
        # Audacity takes all after the second tab as the label, so it gets no quotes.
        lines = [
            f"{event.onset:.6f}\t{event.offset:.6f}\t{ag.as_cell(ag.printable(event.label))}\n" for event in events
        ]
        if self.target.folder is None:
            self.file.write("".join(lines).encode())
            return
        with self.create(*ag.short_path(recording), ending=".txt") as file:
            file.write("".join(lines).encode())


class Raven(WholeRecordings):
    """A selection table. Its times run on across the recordings, as Raven expects of a file sequence."""

    endings = (".txt",)
    header = (
        *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
        *("Begin Path", "File Offset (s)", "Label", "Score"),
    )
    _selections, _elapsed = 0, 0.0

    def table(self, recording: ag.Recording, events: list[ag.Event], seconds: float) -> None:
        highest = next(iter(self.sources.values())).sample_rate / 2
        path = str(Path.absolute(recording.path)) if recording.path else recording.name
        for event in events:
            self._selections += 1
            box = self._elapsed + event.onset, self._elapsed + event.offset, 0.0, highest
            self.print(_line(self._selections, "Spectrogram 1", 1, *box, path, event.onset, event.label, event.score))
        self._elapsed += seconds
