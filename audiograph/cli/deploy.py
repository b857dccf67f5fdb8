from pathlib import Path
from typing import Annotated

import typer

from audiograph.cli import options
from audiograph.cli.options import Device, ModelName, Settings
from audiograph.core.errors import needing


def serve(
    model: ModelName,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    streams: Annotated[int, typer.Option(min=1, max=4096, help="The most streams at once.")] = 64,
    token: Annotated[
        str | None, typer.Option(envvar="AUDIOGRAPH_TOKEN", help="The secret that clients must give.")
    ] = None,
    allow_host: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Another name of this server.")] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A site whose pages may stream.")
    ] = None,
    set: Settings = None,
    device: Device = "cpu",
    plugin: options.Plugins = None,
    download: options.Download = False,
) -> None:
    """Serve many live streams over WebSocket, and a page that listens."""
    from audiograph.runtime.graph import load

    with needing("serve"):
        from audiograph.serve.app import serve

    graph = load(model, options.settings(set), device=device)
    serve(
        graph, host, port, streams=streams, token=token, allow_hosts=allow_host or (), allow_origins=allow_origin or ()
    )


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
