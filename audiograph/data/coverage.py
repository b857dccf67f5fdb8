"""What was listened to. A table of events cannot say so, so `run` notes it in a hidden file beside the table."""

import contextlib
import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import attrs

from audiograph.core.errors import AudiographError

_FORMAT = 1


@attrs.frozen
class Stretch:
    """Audio without a break, with the number of `events` that were written while it was heard."""

    file: str
    start: datetime | None
    seconds: float
    events: int = 0
    live: bool = False

    @property
    def end(self) -> datetime | None:
        return self.start and self.start + timedelta(seconds=self.seconds)


def coverage_path(table: Path) -> Path:
    table = table.resolve()
    return table.with_name(f".{table.name}.recorded")


def add_coverage(table: Path, stretches: Iterable[Stretch]) -> None:
    """Each line starts with a line break, so that one that a crash cut short spoils no other."""
    lines = [
        json.dumps({"format": _FORMAT, **attrs.asdict(each), "start": each.start and each.start.isoformat()})
        for each in stretches
    ]
    with coverage_path(table).open("a") as file:
        file.write("".join(f"\n{line}" for line in lines))


def read_coverage(table: Path) -> list[Stretch] | None:
    """None if nothing was noted."""
    path, stretches = coverage_path(table), []
    if not path.is_file():
        return None
    with path.open("rb") as lines:
        for line in lines:
            with contextlib.suppress(ValueError, KeyError, TypeError):
                noted = json.loads(line)
                if noted["format"] != _FORMAT:
                    raise AudiographError(f"{path} was written by a later audiograph. Upgrade it.")
                start = noted["start"] and datetime.fromisoformat(noted["start"])
                stretches.append(Stretch(noted["file"], start, noted["seconds"], noted["events"], noted["live"]))
    return stretches
