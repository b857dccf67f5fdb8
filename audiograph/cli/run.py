import signal
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from audiograph.cli import options
from audiograph.cli.options import Device, PipelineName, Ray, Settings

_INPUTS = "Files, folders, globs, `-`, `mic`, stream URLs, or a table of names and URLs."


def run(
    pipeline: PipelineName,
    inputs: Annotated[list[str] | None, typer.Argument(metavar="[INPUT]...", help=_INPUTS)] = None,
    stream: Annotated[bool, typer.Option("--stream", help="Push files through the live step.")] = False,
    chunk: Annotated[str | None, typer.Option(help="The size of each push, 10ms by default. Implies --stream.")] = None,
    realtime: Annotated[
        bool, typer.Option("--realtime", help="Replay files at their own pace, as live input.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Write here. The ending picks the sink.")] = None,
    format: Annotated[str | None, typer.Option(help="The sink to use, such as jsonl, raven or clips.")] = None,
    onsets: Annotated[bool, typer.Option("--onsets", help="Also write a line as each event starts.")] = False,
    rate: Annotated[int | None, typer.Option(help="Standard input is raw PCM at this rate.")] = None,
    channels: Annotated[int | None, typer.Option(help="Of raw PCM; 1 by default.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of raw PCM: s16le (the default), s32le or f32le.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="For files whose start states no zone: +02:00 or Europe/Berlin.")
    ] = None,
    ca_file: Annotated[
        str | None, typer.Option(metavar="FILE.pem", help="Certificates to trust for https, rtsps and rtmps.")
    ] = None,
    profile: Annotated[bool, typer.Option("--profile", help="Show each node's time and memory afterwards.")] = False,
    ray: Ray = None,
    set: Settings = None,
    device: Device = "cpu",
    plugin: options.Plugins = None,
    download: options.Download = False,
) -> None:
    """Run a pipeline on audio. Ctrl-C ends live input, and writes the events that are still open."""
    from audiograph.cli.monitor import monitored
    from audiograph.cli.profile import profiled
    from audiograph.jobs.run import LiveControl, run
    from audiograph.runtime.graph import load

    graph, stop = load(pipeline, options.settings(set), device=device), threading.Event()
    given = {"rate": rate, "channels": channels, "encoding": encoding, "timezone": timezone, "ca_file": ca_file}

    def going_live() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stopping)

    def stopping(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends the program at once

    with profiled(graph, profile), monitored(graph, sys.stderr.isatty()) as monitor:
        run(
            graph,
            inputs or [],
            out=out,
            format=format,
            chunk=chunk or ("10ms" if stream else None),
            realtime=realtime,
            onsets=onsets,
            source_options={name: value for name, value in given.items() if value is not None},
            ray=ray,
            live=LiveControl(stop, going_live, monitor),
        )
