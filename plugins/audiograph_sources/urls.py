"""Streams' addresses: where they are listed, and how they are shown."""

import re
from collections.abc import Iterator
from pathlib import Path

import attrs

import audiograph as ag

_COLUMNS = ("url", "uri", "address", "stream")
# An `@` ends a login, unless it stands in a value: after a host and a `=`.
_LOGIN = re.compile(r"(?:.*?@)??(?=(?:[\w.-]+|\[[^]]+])(?::\d+)?[/?][^@]*=)|.*@|", re.DOTALL)
_PASSWORD = re.compile(r"(?is)((?:(?:pass|pw|token|key|auth|secret|sig|cred)\w*|\bp)=).*?(?=[&;?]\w+=|\Z)")


@attrs.frozen
class Address:
    name: str
    url: str = attrs.field(repr=False)
    ca_file: str | None = None


def without_secrets(url: str) -> str:
    """Cameras take a password before the host, under any name in the query, or as a `password=` in the path."""
    scheme, mark, rest = url.partition("://")
    if not mark:
        return url
    path, question, query = _PASSWORD.sub(r"\1***", _LOGIN.sub("", rest, count=1)).partition("?")
    names = (re.match(r"[\w.-]+=(?!=*$)|", part) for part in query.split("&"))
    hidden = "&".join(f"{name[0]}***" for name in names if name)
    return f"{scheme}://{path}{question}{hidden if query else ''}"


def listed(path: Path) -> Iterator[Address]:
    """The streams in a table. A certificate's path counts from the table's folder."""
    table = ag.read_table(path, _COLUMNS)
    rows = table.rows if table else ag.read_rows(path, lambda row: "://" in row.cells[-1]) or []
    if not rows:
        raise ag.AudiographError(f"{path}: a table of streams has the columns `name` and `url`.")
    for row in rows:
        url = row.text(table.column(*_COLUMNS)) if table else row.cells[-1]
        if "://" not in url:
            raise row.error("it has no URL.")
        name = row.text(table.column("name", "camera", "id")) if table else "".join(row.cells[:-1][:1])
        ca_file = row.text(table.column("ca_file")) if table else ""
        yield Address(without_secrets(name or url), url, str(path.parent / ca_file) if ca_file else None)
