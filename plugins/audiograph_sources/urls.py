"""Tables of streams."""

from collections.abc import Iterator
from pathlib import Path

import attrs

import audiograph as ag

_COLUMNS = ("url", "uri", "address", "stream")


@attrs.frozen
class Address:
    name: str
    url: str = attrs.field(repr=False)
    ca_file: str | None = None


def listed(path: Path) -> Iterator[Address]:
    """The streams in a table. A certificate's path counts from the table's folder."""
    table = ag.io.read_table(path, _COLUMNS)
    rows = table.rows if table else ag.io.read_rows(path, lambda row: "://" in row.cells[-1]) or []
    if not rows:
        raise ag.AudiographError(f"{path}: a table of streams has the columns `name` and `url`.")
    for row in rows:
        url = row.text(table.column(*_COLUMNS)) if table else row.cells[-1]
        if "://" not in url:
            raise row.error("it has no URL.")
        name = row.text(table.column("name", "camera", "id")) if table else "".join(row.cells[:-1][:1])
        ca_file = row.text(table.column("ca_file")) if table else ""
        yield Address(ag.io.without_secrets(name or url), url, str(path.parent / ca_file) if ca_file else None)
