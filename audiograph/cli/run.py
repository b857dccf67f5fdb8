from pathlib import Path
from typing import Annotated

import typer

from audiograph.cli.options import Device, PipelineName, Settings, settings


def run(
    pipeline: PipelineName,
    inputs: Annotated[list[str] | None, typer.Argument(metavar="[INPUT]...", help="Files, folders or globs.")] = None,
    stream: Annotated[bool, typer.Option("--stream", help="Push the audio through the live step.")] = False,
    chunk: Annotated[str | None, typer.Option(help="The size of each push, 10ms by default. Implies --stream.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write here. The ending picks the sink.")] = None,
    format: Annotated[str | None, typer.Option(help="The sink to use, such as jsonl.")] = None,
    set: Settings = None,
    device: Device = "cpu",
) -> None:
    """Run a pipeline on audio."""
    from audiograph.runtime.graph import load
    from audiograph.runtime.run import run

    graph = load(pipeline, settings(set), device=device)
    run(graph, inputs or [], out=out, format=format, chunk=chunk or ("10ms" if stream else None))
