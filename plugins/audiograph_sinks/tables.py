"""Sinks that write a line for each event or frame."""

import json
from functools import cached_property

import attrs

import audiograph as ag

_WIDEST_LABEL = 16  # a longer one shifts its own row


@attrs.frozen
class Announcing:
    onsets: bool = ag.option(False, "Also write a line, without an offset, as each event starts.")


class EventLines(ag.Sink):
    """Writes `header()` once, and then each event's `line`."""

    interleaves = True
    _started = False

    def header(self) -> str:
        return ""

    def line(self, recording: ag.Recording, event: ag.Event, ended: bool) -> str:
        raise NotImplementedError

    def write(self, recording: ag.Recording, outputs: ag.Outputs) -> None:
        continued = self.appends and self.target.live and self.file.seekable() and self.file.tell() > 0
        if not self._started and not continued and self.header():
            self.print(self.header())
        self._started = True
        for events in outputs.values():
            for event, ended in events.news(0):
                if ended or getattr(self.config, "onsets", False):
                    self.print(self.line(recording, event, ended))


class EventTable(EventLines):
    """A table of events for the terminal. Each row appears when its event ends."""

    Config = Announcing

    def header(self) -> str:
        return self._row("onset", "offset", "label", "score", "file")

    def line(self, recording: ag.Recording, event: ag.Event, ended: bool) -> str:
        where = "  ".join(filter(None, [recording.name, recording.fields(event).get("time")]))
        return self._row(f"{event.onset:.2f}", f"{event.offset:.2f}" * ended, event.label, f"{event.score:.2f}", where)

    @cached_property
    def _width(self) -> int:
        lengths = [len(name) for spec in self.sources.values() for name in spec.labels]
        return min(_WIDEST_LABEL, max([len("label"), *lengths]))

    def _row(self, onset: str, offset: str, label: str, score: str, file: str) -> str:
        return f"{onset:>9} {offset:>9}  {ag.printable(label):<{self._width}}  {score:>5}  {ag.printable(file)}"


class JsonLines(EventLines):
    """A JSON object for each event, with `file`, `label`, `onset`, `offset`, `score` and, if known, the `time`."""

    Config = Announcing
    endings = (".jsonl",)
    appends = True

    def line(self, recording: ag.Recording, event: ag.Event, ended: bool) -> str:
        return json.dumps({"file": recording.name, **recording.fields(event, ended)}, ensure_ascii=False)


class Csv(EventLines):
    """The columns of `jsonl`, for a spreadsheet."""

    endings = (".csv",)
    appends = True

    def header(self) -> str:
        return "file,label,onset,offset,score,time"

    def line(self, recording: ag.Recording, event: ag.Event, ended: bool) -> str:
        return ag.csv_line([recording.name, *recording.fields(event, ended).values(), None][:6])


class FrameTable(ag.Sink):
    """A tab-separated line for each frame: file, node, time, and the values."""

    reads = "frames"
    endings = (".tsv",)
    appends = interleaves = True

    def write(self, recording: ag.Recording, outputs: ag.Outputs) -> None:
        name = ag.as_cell(ag.printable(recording.name))
        for node, frames in outputs.items():
            rows = frames.row(0).reshape(-1, frames.spec.features).tolist()
            for time, values in zip(frames.times[0].tolist(), rows, strict=True):
                self.print("\t".join([name, node, f"{time:.6f}", *map("{:.6g}".format, values)]))
