from pathlib import Path
from typing import Annotated

import typer

from audiograph.cli import options
from audiograph.cli.options import ModelName, Settings


def export(
    model: ModelName,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    set: Settings = None,
    device: Annotated[str, typer.Option(help="Has no effect: the file runs on any device.")] = "cpu",
    plugin: options.Plugins = None,
) -> None:
    """Write the whole streaming step, from audio to scores, as one ONNX file."""
    from audiograph.onnx.export import export
    from audiograph.runtime.graph import load

    export(load(model, options.settings(set)), out)
    print(out)
