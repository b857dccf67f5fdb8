"""The learning curve as a table beside the model, which can be watched while it grows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from audiograph.data.table import csv_line

HISTORY_FILE = "history.csv"


class History:
    def __init__(self, folder: Path) -> None:
        self._path = folder / HISTORY_FILE
        self._written: str | None = None

    def write(self, curve: Sequence[Mapping[str, float]]) -> None:
        """Adds the new points. The first call also drops those that a killed run wrote after its last checkpoint."""
        columns = list(dict.fromkeys(name for point in curve for name in point))
        lines = [csv_line(columns), *(csv_line(map(point.get, columns)) for point in curve)] if curve else []
        text = "".join(f"{line}\n" for line in lines)
        kept = len(self._written) if self._written and text.startswith(self._written) else 0
        try:
            with self._path.open("a" if kept else "w", encoding="utf-8", newline="") as file:
                file.write(text[kept:])
            self._written = text
        except PermissionError:  # on Windows, while a spreadsheet has it open; the next point catches up
            self._written = None
