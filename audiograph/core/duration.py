"""Lengths of time with a unit, held exactly."""

import re
from fractions import Fraction

import attrs

from audiograph.core.errors import PipelineError

_PATTERN = re.compile(r"(\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})\s*([a-z]+)", re.ASCII)
_UNITS = {
    "ms": (Fraction(1, 1000), "s"),
    "s": (Fraction(1), "s"),
    "min": (Fraction(60), "s"),
    "h": (Fraction(3600), "s"),
    "sample": (Fraction(1), "samples"),
    "samples": (Fraction(1), "samples"),
    "frame": (Fraction(1), "frames"),
    "frames": (Fraction(1), "frames"),
}


@attrs.frozen(init=False)
class Duration:
    """`Duration("25ms")`, `"2s"`, `"400 samples"` or `"16 frames"`. `Spec.frames` turns one into a count."""

    amount: Fraction
    unit: str
    text: str = attrs.field(eq=False)

    def __init__(self, text: str) -> None:
        match = _PATTERN.fullmatch(str(text).strip().lower())
        if not match or match[2] not in _UNITS:
            raise PipelineError(f"{text!r} is no duration. Give a number and a unit: 25ms, 2s or 400 samples.")
        scale, unit = _UNITS[match[2]]
        self.__attrs_init__(Fraction(match[1]) * scale, unit, match[0])

    def __str__(self) -> str:
        return self.text


def show_seconds(seconds: Fraction | float) -> str:
    return f"{float(seconds):.6g}s" if seconds >= 1 else f"{float(seconds) * 1000:.6g}ms"
