"""Sinks that write a line for each event or frame."""

import codecs
import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs

import audiograph as ag

_WIDEST_LABEL = 16  # a longer one shifts its own row
_CSV_HEADER = "file,label,onset,offset,score,time"


@attrs.frozen
class Announcing:
    onsets: bool = ag.option(False, "Also write a line, without an offset, as each event starts.")


class Lines(ag.Sink):
    """A table that can take several recordings at once. A live log that is there already must be of the same kind."""

    interleaves = True
    first_line = rb""  # a pattern

    def __init__(self, config: Any, sources: Mapping[str, ag.Spec], target: ag.Target) -> None:
        super().__init__(config, sources, target)
        self.is_continued = self.appends and target.live and self.file.seekable() and self.file.tell() > 0
        if self.is_continued and self.file.readable():
            self.file.seek(0)
            if not re.match(self.first_line, self.file.readline(2**16).removeprefix(codecs.BOM_UTF8)):
                raise ag.AudiographError(f"{self.file.name} is no log of this kind to add to. Choose another `--out`.")
            self.file.seek(0, os.SEEK_END)


class EventLines(Lines):
    """Writes `header()` once, and then each event's `line`."""

    _started = False

    def header(self) -> str:
        return ""

    def line(self, recording: ag.Recording, event: ag.Event, ended: bool) -> str:
        raise NotImplementedError

    def write(self, recording: ag.Recording, outputs: ag.Outputs) -> None:
        if not self._started and not self.is_continued and self.header():
            self.print(self.header())
        self._started = True
        onsets = self.announces and (self.target.onsets or self.config.onsets)
        for events in outputs.values():
            for event, ended in events.news(0):
                if ended or onsets:
                    self.print(self.line(recording, event, ended))


class EventTable(EventLines):
    """A table of events for the terminal. Each row appears when its event ends."""

    Config = Announcing
    terminal = announces = True

    def header(self) -> str:
        return self._row("onset", "offset", "label", "score", "file")

    def line(self, recording: ag.Recording, event: ag.Event, ended: bool) -> str:
        offset = f"{event.offset:.2f}" if ended else ""
        where = "  ".join(filter(None, [recording.name, recording.fields(event).get("time")]))
        return self._row(f"{event.onset:.2f}", offset, event.label, f"{event.score:.2f}", where)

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
    appends = announces = True
    first_line = rb"{"

    def line(self, recording: ag.Recording, event: ag.Event, ended: bool) -> str:
        return json.dumps({"file": recording.name, **recording.fields(event, ended)}, ensure_ascii=False)


class Csv(EventLines):
    """The columns of `jsonl`, for a spreadsheet."""

    endings = (".csv",)
    appends = True
    first_line = _CSV_HEADER.encode() + rb"\r?\n"

    def header(self) -> str:
        return _CSV_HEADER

    def line(self, recording: ag.Recording, event: ag.Event, ended: bool) -> str:
        fields = {"file": recording.name, **recording.fields(event, ended)}
        return ag.io.csv_line([fields.get(column) for column in _CSV_HEADER.split(",")])


class FrameTable(Lines):
    """A tab-separated line for each frame: file, node, time, and the values."""

    reads = "frames"
    endings = (".tsv",)
    appends = terminal = True
    first_line = rb"[^\t]*\t[^\t]+\t-?\d+\.\d{6}\t-?\d"  # file, node, time and a value

    def write(self, recording: ag.Recording, outputs: ag.Outputs) -> None:
        name = ag.io.as_cell(ag.printable(recording.name))
        for node, frames in outputs.items():
            rows = frames.numpy().reshape(-1, frames.spec.features).tolist()
            for time, values in zip(frames.seconds().tolist(), rows, strict=True):
                self.print("\t".join([name, node, f"{time:.6f}", *map("{:.6g}".format, values)]))
