"""Declaring the options of a plugin."""

from typing import Any

import attrs

from audiograph.core.errors import OptionError


@attrs.frozen
class NoOptions:
    pass


def option(default: Any, doc: str, *, low: float | None = None, high: float | None = None, retrain: bool = True) -> Any:
    """An attrs field with a line for `audiograph nodes`, and inclusive limits on its number or numbers.

    `retrain=False` says that trained weights stay right when the option changes.
    """

    def within_limits(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        numbers = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
        for number in numbers:
            if number is None or isinstance(number, str):
                continue
            if low is not None and not number >= low:
                raise OptionError(field.name, f"must be at least {low:g}, not {number}.")
            if high is not None and not number <= high:
                raise OptionError(field.name, f"must be at most {high:g}, not {number}.")

    return attrs.field(default=default, validator=within_limits, metadata={"doc": doc, "retrain": retrain})
