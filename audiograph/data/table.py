"""The one table reader: label tables as people and spreadsheets save them."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from audiograph.core.errors import AudiographError
from audiograph.core.files import write_text

MOST_BYTES = 2**30
_SEPARATORS = "\t;,|"
_TITLE_ROWS = 30
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_DECIMAL, _GROUPED = re.compile(r"\d+([.,])\d+"), re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(r"\+?(?:(?:\d{1,3}(?:,\d{3})+\.|\d{1,3}(?:\.\d{3})+,)\d+|(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)")


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold()) or name


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. The reader takes the apostrophe off again."""
    return f"'{text}" if _FORMULA.match(text) else text


@attrs.frozen
class Row:
    place: str  # `file:line`
    cells: list[str]
    decimals: str = ""  # the decimal marks that the file surely uses

    def text(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def number(self, column: int | None) -> float | None:
        """Zero or more, with a decimal point or a decimal comma. None for an empty cell."""
        text = self.text(column)
        if text.lower() in ("", "nan", "na", "n/a"):
            return None
        if (number := _number(text)) is None:
            raise self.error(f"`{text}` is no number from 0 up. Write times in seconds, such as 12.5.")
        if _GROUPED.fullmatch(text) and self.decimals and text[-4] not in self.decimals:
            raise self.error(f"`{text}` could be thousands or decimals. Write numbers without a thousands separator.")
        return number

    def is_number(self, column: int) -> bool:
        return _number(self.text(column)) is not None

    def error(self, message: str) -> AudiographError:
        return AudiographError(f"{self.place}: {message}")


@attrs.frozen
class Table:
    path: Path
    header: list[str]
    rows: list[Row]

    def column(self, *names: str) -> int | None:
        """The first of `names` that is there."""
        own = [plain(name) for name in self.header]
        found = next((plain(name) for name in names if plain(name) in own), None)
        if found is not None and own.count(found) > 1:
            raise AudiographError(f"{self.path}: two columns are named `{self.header[own.index(found)]}`.")
        return None if found is None else own.index(found)


def read_table(path: Path, known: Collection[str]) -> Table | None:
    """The table whose header has one of the `known` names beside another, or None if the file has none."""
    wanted = {plain(name) for name in known}

    def is_header(row: Row) -> bool:
        return sum(map(bool, row.cells)) > 1 and any(plain(cell) in wanted for cell in row.cells)

    rows = read_rows(path, is_header)
    if not rows:
        return None
    header, *body = rows
    for row in body:
        if any(row.cells[len(header.cells) :]):
            raise row.error("it has more cells than the header. Put quotes around a cell that holds the separator.")
    return Table(path, header.cells, [row for row in body if row.cells != header.cells])


def read_rows(path: Path, is_first: Callable[[Row], bool]) -> list[Row] | None:
    """The rows that are not empty, from the first that `is_first`, split by the separator that makes it so."""
    text = read_text(path)
    for separator in _SEPARATORS:
        rows = _rows(text, separator, path)
        try:
            first = next((row for _, row in zip(range(_TITLE_ROWS), rows, strict=False) if is_first(row)), None)
        except AudiographError:
            continue  # quotes make sense only with the right separator
        if first is not None:
            return _with_decimals([first, *rows])
    return None if text.strip() else []


def _with_decimals(rows: list[Row]) -> list[Row]:
    cells = {cell for row in rows for cell in row.cells}
    marks = "".join(
        {found[1] for cell in cells if (found := _DECIMAL.fullmatch(cell)) and not _GROUPED.fullmatch(cell)}
    )
    return [Row(row.place, row.cells, marks) for row in rows]


def read_text(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise AudiographError(f"{path}: a table may hold at most 1 GiB.")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        raise AudiographError(f"{path}: its encoding is not UTF-8 or UTF-16. Save it as UTF-8.") from error


def _rows(text: str, separator: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any("\n" in cell and cell.count(separator) > 1 for cell in cells):
                raise csv.Error("a quote is not closed")
            if any(cleaned := _cleaned(cells)):
                yield Row(f"{path}:{line}", cleaned)
            line = reader.line_num + 1
    except csv.Error as error:
        raise AudiographError(f"{path}:{line}: {error}.") from error


def _cleaned(cells: Sequence[str]) -> list[str]:
    stripped = (cell.strip() for cell in cells)
    return [cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell for cell in stripped]


def _number(text: str) -> float | None:
    if not _NUMBER.fullmatch(text.lower()):
        return None
    decimal = max(".,", key=text.rfind)
    number = float(text.replace("," if decimal == "." else ".", "").replace(",", "."))
    return number if math.isfinite(number) else None


def csv_line(cells: Iterable[object], separator: str = ",") -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(as_cell(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue().removesuffix("\r\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    write_text(path, "".join(f"{csv_line(row)}\n" for row in (header, *rows)))
