"""Arguments that several commands share."""

import math
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from audiograph.core.errors import AudiographError

if TYPE_CHECKING:
    from audiograph.data.splits import Fold

N = TypeVar("N", int, float)


def _register(files: list[Path] | None) -> None:
    for file in files or []:
        from audiograph.core.registry import register

        register(file)


def _allow_downloads(allowed: bool) -> None:
    if allowed:
        from audiograph.core.consent import allow_downloads

        allow_downloads()


PipelineName = Annotated[str, typer.Argument(metavar="PIPELINE", help="A name, a YAML file or a model folder.")]
ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model's name or folder, or a file that extends one.")
]
Dataset = Annotated[Path, typer.Argument(metavar="DATASET", help="A folder of labelled audio, or a label table.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NODE.OPTION=VALUE", help="Change an option. May be repeated.")
]
Device = Annotated[str, typer.Option(help="Where to compute: cpu, cuda or cuda:N.")]
FoldName = Annotated[str | None, typer.Option(metavar="K", help="The fold to hold out, or `none`.")]
Labels = Annotated[str | None, typer.Option(metavar="A,B", help="Use only these labels.")]
LabelColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The table column that holds the labels.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="ROLE=NAME", help="Which column is what, as in onset=begin:ms. May be repeated."),
]
Tables = Annotated[
    list[str] | None, typer.Option("--table", metavar="FILE", help="Take labels only from these tables. May be a glob.")
]
Skip = Annotated[
    list[str] | None, typer.Option("--skip", metavar="FILE", help="Pass over this file or folder. May be a glob.")
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, which shares the files.")]
Workers = Annotated[int | None, typer.Option(min=1, help="With --ray. By default, one for each GPU or machine.")]
# These two take effect while the command line is parsed.
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", callback=_register, help="Load the nodes in this file."),
]
Download = Annotated[
    bool, typer.Option("--download", callback=_allow_downloads, help="Let `pretrained` nodes download their models.")
]


def pair(text: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals or not value:
        raise AudiographError(f"`{text}` is not of the form name=value.")
    return key, value


def dataset(
    path: Path | str, columns: list[str] | None, tables: list[str] | None, skip: list[str] | None
) -> PathLike[str]:
    from audiograph.data.dataset import Dataset

    return Dataset(Path(path), dict(map(pair, columns or [])), tables or (), skip or ())


def parsed(value: str, place: str) -> Any:
    from audiograph.pipeline.document import parse

    return parse(value, place)[0]


def settings(texts: list[str] | None) -> dict[str, Any]:
    return {key: parsed(value, f"--set {key}") for key, value in map(pair, texts or [])}


def fold_of(text: str | None) -> "Fold":
    if text is None:
        return None
    if text.lower() == "none":
        return "none"
    if not text.isdecimal():
        raise AudiographError(f"A fold is a number or `none`, not `{text}`.")
    return int(text)


def listed(text: str | None) -> list[str]:
    return list(dict.fromkeys(word.strip() for word in (text or "").split(",") if word.strip()))


def numbers(text: str | None, kind: Callable[[str], N], option: str) -> list[N]:
    try:
        found = [kind(word) for word in listed(text)]
    except ValueError:
        found = None
    if found is None or not all(math.isfinite(number) for number in found):
        raise AudiographError(f"{option} takes numbers with commas between them, not `{text}`.")
    return found
