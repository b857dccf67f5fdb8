"""When a file was recorded."""

import contextlib
import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

_AUDIOMOTH = re.compile(rb"Recorded at (\d\d:\d\d:\d\d \d\d/\d\d/\d{4}) \(UTC(?:([+-])(\d{1,2})(?::(\d\d))?)?\)")
_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[_T -](\d\d)[-:]?(\d\d)[-:]?(\d\d)(?!\d)(?:([+-])(\d\d)(\d\d)(?!\d))?"
)


def start_of(path: Path) -> datetime | None:
    """From an AudioMoth's comment, which has the time zone; else from a name such as `20240501_053000`, as UTC."""
    with contextlib.suppress(OSError, ValueError):
        if path.suffix.lower() == ".wav" and path.is_file():
            with path.open("rb") as file:
                if found := _AUDIOMOTH.search(file.read(512)):
                    time, *zone = (part.decode() for part in found.groups(b""))
                    return datetime.strptime(time, "%H:%M:%S %d/%m/%Y").replace(tzinfo=_zone(*zone))
        if named := _IN_NAME.search(path.stem):
            parts = named.groups("")
            return datetime.strptime("".join(parts[:6]), "%Y%m%d%H%M%S").replace(tzinfo=_zone(*parts[6:]))
    return None


def _zone(sign: str, hours: str, minutes: str) -> timezone:
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    return timezone(-offset if sign == "-" else offset) if offset else UTC
