"""A summary's counts as a picture."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from audiograph.core.errors import AudiographError, printable
from audiograph.survey.tally import Row

_MOST_LINES = 400
_MOST_NAMED = 48  # columns, and cells across that show their number
_HATCH: Any = {"hatch": "////", "facecolor": "white", "edgecolor": "0.75", "linewidth": 0}


def heat_map(rows: Sequence[Row], groups: Sequence[str], blank: str) -> bytes:
    """Hours run across, or else days, or else the last group. `blank` says what a cell without a count means."""
    across = next(name for name in ("hour", "day", groups[-1]) if name in groups)
    down = [name for name in groups if name != across]
    if across not in ("hour", "day") and not down:
        across, down = "", [across]
    columns = sorted({row.get(across) for row in rows}, key=lambda value: (value is None, value))
    lines = list(dict.fromkeys(tuple(row[name] for name in down) for row in rows))
    if not rows:
        raise AudiographError("There are no events to draw.")
    if len(lines) > _MOST_LINES:
        raise AudiographError(f"A heat map has at most {_MOST_LINES} lines, not {len(lines):,}. Write a .csv.")
    counts = np.full((len(lines), len(columns)), np.nan)
    line_of, column_of = ({value: index for index, value in enumerate(each)} for each in (lines, columns))
    for row in rows:
        counts[line_of[tuple(row[name] for name in down)], column_of[row.get(across)]] = row["count"]

    png, size = io.BytesIO(), (2.5 + 0.36 * min(len(columns), _MOST_NAMED), max(1.6, 0.36 * len(lines)))
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}), warnings.catch_warnings(action="ignore"):
        figure = Figure(size)
        axes = figure.subplots()
        image = _cells(axes, counts)
        figure.colorbar(image, label="events", ticks=MaxNLocator(integer=True), pad=0.02)
        step = -(-len(columns) // _MOST_NAMED)
        names = [_shown(value) if across else "" for value in columns[::step]]
        axes.set_xticks(range(0, len(columns), step), names, rotation=0 if across == "hour" else 90)
        axes.set_yticks(range(len(lines)), ["  ".join(map(_shown, line)) for line in lines])
        axes.set_xlabel(across)
        if np.isnan(counts).any():
            key = Patch(label=blank, **_HATCH)
            axes.legend(handles=[key], loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
        figure.savefig(png, format="png", dpi=110, bbox_inches="tight")
    return png.getvalue()


def _cells(axes: Axes, counts: np.ndarray) -> Any:
    highest = max(1, np.nanmax(counts))
    axes.patch.set(**_HATCH)
    for line, column in np.argwhere(~np.isnan(counts)) if counts.shape[1] <= _MOST_NAMED else ():
        colour = "white" if counts[line, column] > 0.55 * highest else "black"
        axes.text(column, line, f"{counts[line, column]:.0f}", ha="center", va="center", color=colour, size=7)
    return axes.imshow(counts, cmap="YlGnBu", vmin=0, vmax=highest, aspect="auto", interpolation="nearest")


def _shown(value: object) -> str:
    return "unknown" if value is None else printable(str(value))[-60:]
