"""Time zones as users name them."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?)(?::?([0-5]\d))?")


def zone_named(name: str) -> tzinfo:
    """The zone for an offset such as `+02:00`, or a name such as `Europe/Berlin`. Raises `ValueError`."""
    if name.upper() in ("Z", "UTC"):
        return UTC
    unknown = ValueError(f"`{name}` is no offset such as `+02:00`, and no zone such as `Europe/Berlin`.")
    signed = f"+{name}" if name[:1].isdigit() else name  # YAML reads `+02` as the number 2
    if found := _OFFSET.fullmatch(signed):
        sign, hours, minutes = found.groups("0")
        if int(hours) > 14:
            raise unknown
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-offset if sign == "-" else offset)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError, ValueError) as error:
        raise unknown from error
