"""Arguments that several commands share."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from audiograph.errors import AudiographError

if TYPE_CHECKING:
    from audiograph.data.splits import Fold

PipelineName = Annotated[str, typer.Argument(metavar="PIPELINE", help="A name, a YAML file or a model folder.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NODE.OPTION=VALUE", help="Change an option. May be repeated.")
]
Device = Annotated[str, typer.Option(help="Where to compute: cpu, cuda or cuda:N.")]
FoldName = Annotated[str | None, typer.Option(metavar="K", help="The fold to hold out, or `none`.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already in --out.")]
LabelColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The table column that holds the labels.")]


def settings(texts: list[str] | None) -> dict[str, Any]:
    from audiograph.pipeline.document import parse

    changes = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals or not value.strip():
            raise AudiographError(f"`{text}` is not of the form node.option=value.")
        changes[key.strip()] = parse(value, f"--set {key}")[0]
    return changes


def fold_of(text: str | None) -> "Fold":
    if text is None:
        return None
    if text.lower() == "none":
        return "none"
    if not text.isdecimal():
        raise AudiographError(f"A fold is a number or `none`, not `{text}`.")
    return int(text)


def listed(text: str | None) -> list[str]:
    return [word.strip() for word in (text or "").split(",") if word.strip()]
