"""The tables that Raven and Audacity save beside recordings."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import attrs

import audiograph as ag
from audiograph_datasets import columns
from audiograph_datasets.finder import Finder, find_tables

_BEGIN = "Begin Time (s)"
_NO_LABELS = ("View", "Begin Path", "Begin File", "End Path", "End File", "Begin Date", "Begin Clock Time")
UNNAMED = "event"


class Annotations(ag.DatasetReader):
    """Raven selection tables, for one recording or several, and Audacity label tracks."""

    rank = 40

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.path)

    @cached_property
    def _marks(self) -> dict[Path, list[ag.Mark]]:
        marks: dict[Path, list[ag.Mark]] = defaultdict(list)
        for path in find_tables(self.path, (".txt", ".csv", ".tsv")):
            try:
                table = ag.read_table(path, [_BEGIN])
            except ag.AudiographError as error:
                is_note = isinstance(error.__cause__, UnicodeError) and _BEGIN.encode() not in path.read_bytes()
                if is_note and not self._finder.beside(path):
                    continue
                raise
            if table:
                found = self._raven(table)
            elif recording := self._finder.beside(path):
                found = _audacity(path, recording)
            else:
                continue
            for recording, mark in found:
                marks[recording] += [mark] if mark else []
        return marks

    def recognises(self) -> bool:
        return any(self._marks.values()) or bool(self._finder.missing)

    def clips(self) -> list[ag.Clip]:
        clips = [ag.Clip(path, columns.labels_of(own), tuple(dict.fromkeys(own))) for path, own in self._marks.items()]
        return self._finder.report(clips, unlisted=self.path.is_dir())

    def _raven(self, table: ag.Table) -> Iterator[tuple[Path, ag.Mark | None]]:
        begin, end, low = table.column(_BEGIN), table.column("End Time (s)"), table.column("Low Freq (Hz)")
        file, into = table.column("Begin Path", "Begin File"), table.column("File Offset (s)")
        if into is None and len({row.text(file) for row in table.rows}) > 1:
            raise ag.AudiographError(f"{table.path}: a table over several files needs the column `File Offset (s)`.")
        if (own := self._finder.beside(table.path) if file is None or not table.rows else None) is not None:
            yield own, None
        elif file is None:
            self._finder.missing[f"the recording of {table.path.name}"] = str(table.path)
            return
        label, selection = self._label(table), table.column("Selection")
        views: dict[tuple[str, str], ag.Row] = {}  # a selection repeats for each view, and only some have frequencies
        for row in table.rows:
            key = row.text(selection) or row.place, row.text(file)
            if key not in views or (row.number(low) or 0) > (views[key].number(low) or 0):
                views[key] = row
        for row in views.values():
            if label is not None and not row.text(label):
                raise row.error(f"this selection has nothing under `{table.header[label]}`.")
            mark = columns.mark(row, row.text(label) or UNNAMED, row.number(begin), row.number(end), row.number(low))
            if file is not None and (start := row.number(into)) is not None:
                mark = attrs.evolve(mark, onset=start, offset=round(start + mark.offset - mark.onset, 9))
            if recording := own or self._finder.named(row.text(file), table.path, row.place):
                yield recording, mark

    def _label(self, table: ag.Table) -> int | None:
        """None where Raven's own columns are all there is."""
        own = set(map(table.column, _NO_LABELS))
        words = [
            n
            for n in range(len(table.header))
            if any(r.text(n) and not r.text(n).lstrip("-")[:1].isdigit() for r in table.rows)
        ]
        others = [n for n in words if n not in own]
        usual = any(row.text(table.column(name)) for name in columns.LABEL for row in table.rows[:100])
        return columns.label_column(table, self.label_column, others) if others or usual or self.label_column else None


def _is_label(row: ag.Row) -> bool:
    """A first label with one bad time must get its error, and not pass for a title."""
    return row.is_number(0) + row.is_number(1) + (len(row.cells) > 2) >= 2


def _audacity(path: Path, recording: Path) -> Iterator[tuple[Path, ag.Mark | None]]:
    rows = ag.read_rows(path, _is_label)
    if rows is None:
        return  # some other text about the recording
    yield recording, None
    for row, after in zip(rows, [*rows[1:], None], strict=False):
        if row.text(0) != "\\":
            if row.is_number(2) and row.is_number(3):
                raise row.error("its decimal commas cannot be told from its separators. Separate the cells by tabs.")
            low = after.number(1) if after and after.text(0) == "\\" and after.is_number(1) else None
            yield recording, columns.mark(row, row.text(2) or UNNAMED, row.number(0), row.number(1), low)
