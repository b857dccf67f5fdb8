"""Filling one column of someone's table. Every other cell, quote and line ending stays as it is."""

import contextlib
import csv
import io
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from audiograph.core.errors import AudiographError
from audiograph.core.files import whole_file
from audiograph.data.table import Grid, Table, csv_line, read_grid

_NUMBER = re.compile(r"[\d.,:]+")  # or a clock's time


class EditedColumn:
    """The first of `names` that the table has, or else a new last column. `lines` are some that hold times."""

    def __init__(self, path: Path, names: Sequence[str], lines: Sequence[int]) -> None:
        self._path, content = path.resolve(), path.read_bytes()
        self._encoding = json.detect_encoding(content)
        self._lines = io.StringIO(content.decode(self._encoding), newline="").readlines()
        self._grid: Grid | None = None
        if path.suffix.lower() == ".jsonl":
            header = list(dict.fromkeys(key for line in lines for key in json.loads(self._lines[line - 1])))
        else:
            self._grid = _headed_grid(path, lines)
            header = self._grid.rows[0]
            self._join_quoted_lines(self._grid)
        self._index = Table(path, header, [], []).column(*names)
        self._name = names[0] if self._index is None else header[self._index]
        if self._grid and self._index is None:
            self._index = len(header)
            for line, cells in zip(self._grid.lines, self._grid.rows, strict=True):
                self._lines[line - 1] = self._filled(line, self._name if cells == header else "")

    def write(self, texts: Mapping[int, str]) -> None:
        """By line. When it returns, the whole table is on the disk."""
        lines = self._lines.copy()
        for line, text in texts.items():
            lines[line - 1] = self._filled(line, text)
        with whole_file(self._path) as file:
            file.write("".join(lines).encode(self._encoding))
            shutil.copymode(self._path, file.name)
        self._lines = lines

    def _join_quoted_lines(self, grid: Grid) -> None:
        """A cell may hold line breaks. Its whole row then counts as its first line."""
        reader, first = csv.reader(self._lines.copy(), delimiter=grid.separator, skipinitialspace=True), 0
        for _ in reader:
            row = self._lines[first : reader.line_num]
            self._lines[first : reader.line_num] = ["".join(row), *[""] * (len(row) - 1)]
            first = reader.line_num

    def _filled(self, line: int, text: str) -> str:
        row = self._lines[line - 1].rstrip("\r\n")
        ending = self._lines[line - 1][len(row) :]
        if self._grid is None:
            return json.dumps(json.loads(row) | {self._name: text}, ensure_ascii=False) + ending
        assert self._index is not None
        separator = self._grid.separator
        cells = re.findall(rf'((?: *"(?:[^"]|"")*")?[^{separator}]*)[{separator}]', row + separator)
        cells += [""] * (self._index + 1 - len(cells))
        cells[self._index] = text and csv_line([text], separator)
        return separator.join(cells) + ending


def _headed_grid(path: Path, lines: Sequence[int]) -> Grid:
    """The header is the widest row without a number, under a separator that leaves the times in cells of their own."""

    def width(cells: list[str], separator: str) -> int:
        return 0 if any(map(_NUMBER.fullmatch, cells)) else sum(map(bool, cells))

    fitting = []
    for separator in "\t;,|":
        with contextlib.suppress(AudiographError):  # quotes make sense only with the right separator
            if grid := read_grid(path, width, separator):
                rows = dict(zip(grid.lines[1:], grid.rows[1:], strict=True))
                if len(grid.rows[0]) > 1 and all(any(map(_NUMBER.fullmatch, rows.get(line, ()))) for line in lines):
                    fitting.append(grid)
    if not fitting:
        raise AudiographError(f"{path}: it has no header, so no column can be added. Give its columns names.")
    return max(fitting, key=lambda grid: len(grid.rows[0]))
