"""The events of the recordings that a batch run has finished, so that a killed run can go on."""

import contextlib
import json
from pathlib import Path
from typing import Any

import attrs

from audiograph.core.ends import Recording
from audiograph.core.faults import from_json, to_json
from audiograph.core.results import Event, Events
from audiograph.data.store import stamp
from audiograph.jobs.drive import Result


class Journal:
    """A hidden file beside `out`. `key` names the model, so that another's results are never reused."""

    def __init__(self, out: Path, key: str) -> None:
        self.path, self.key = out.with_name(f".{out.name}.resume"), key
        self._done: dict[str, Any] = {}
        self._events: dict[str, list[Any]] = {}
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(ValueError, KeyError, TypeError):  # the line that a kill cut short
                    entry = json.loads(line)
                    if entry["key"] == key and "faults" in entry:
                        self._done[entry["name"]] = entry

    def recall(self, recording: Recording) -> Result | None:
        entry = self._done.get(recording.name)
        if entry is None or recording.path is None or entry["stamp"] != stamp(recording.path):
            return None
        outputs = {name: Events([([], [Event(*each) for each in own])]) for name, own in entry["events"].items()}
        return Result(recording, outputs, entry["seconds"], faults=from_json(entry["faults"]))

    def note(self, result: Result) -> None:
        for name, events in result.outputs.items():
            self._events.setdefault(name, []).extend(map(attrs.astuple, events[0]))
        if result.seconds is None:
            return
        events, self._events, recording = self._events, {}, result.recording
        if result.error is None and recording.path is not None:
            entry = {"key": self.key, "name": recording.name, "stamp": stamp(recording.path), "seconds": result.seconds}
            with self.path.open("a") as file:
                file.write("\n" + json.dumps(entry | {"events": events, "faults": to_json(result.faults)}))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
