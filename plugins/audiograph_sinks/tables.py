"""Sinks that write a line for each event or frame."""

import json

import audiograph as ag


class EventLines(ag.Sink):
    """Writes `header` once, and then each event's `line`."""

    header = ""
    _started = False

    def line(self, recording: str, event: ag.Event) -> str:
        raise NotImplementedError

    def write(self, recording: str, outputs: ag.Outputs) -> None:
        if self.header and not self._started:
            self.print(self.header)
        self._started = True
        for events in outputs.values():
            for event in events[0]:
                self.print(self.line(recording, event))


class EventTable(EventLines):
    """A table of events for the terminal. Each row appears when its event ends."""

    @property
    def header(self) -> str:  # type: ignore[override]
        return self._row("onset", "offset", "label", "score", "file")

    def line(self, recording: str, event: ag.Event) -> str:
        return self._row(f"{event.onset:.2f}", f"{event.offset:.2f}", event.label, f"{event.score:.2f}", recording)

    def _row(self, onset: str, offset: str, label: str, score: str, file: str) -> str:
        width = max(5, *(len(name) for spec in self.sources.values() for name in spec.labels))
        return f"{onset:>9} {offset:>9}  {ag.printable(label):<{width}}  {score:>5}  {ag.printable(file)}"


class JsonLines(EventLines):
    """A JSON object for each event, with `file`, `label`, `onset`, `offset` and `score`."""

    endings = (".jsonl",)

    def line(self, recording: str, event: ag.Event) -> str:
        numbers = {"onset": round(event.onset, 6), "offset": round(event.offset, 6), "score": round(event.score, 4)}
        return json.dumps({"file": recording, "label": event.label, **numbers}, ensure_ascii=False)


class FrameTable(ag.Sink):
    """A tab-separated line for each frame: file, node, time, and the values."""

    reads = "frames"
    endings = (".tsv",)

    def write(self, recording: str, outputs: ag.Outputs) -> None:
        for node, frames in outputs.items():
            rows = frames.row(0).reshape(-1, frames.spec.features).tolist()
            for time, values in zip(frames.times[0].tolist(), rows, strict=True):
                self.print("\t".join([ag.printable(recording), node, f"{time:.6f}", *map("{:.6g}".format, values)]))
