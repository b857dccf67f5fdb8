import signal
import sys
import threading
from contextlib import ExitStack
from typing import Annotated, Any

import typer

import audiograph as ag
from audiograph.cli import options
from audiograph.cli.process import return_freed_memory
from audiograph.cli.profile import profiled

_INPUTS = "Files, folders, globs, `-`, `mic`, stream URLs, or a table of names and URLs."
_OUT = "A file, a folder/ or a URL. Its ending picks the sink, unless that is named: clips=clips/. May be repeated."


def run(
    settings: options.Settings,
    pipeline: options.PipelineName,
    inputs: Annotated[list[str] | None, typer.Argument(metavar="[INPUT]...", help=_INPUTS)] = None,
    stream: Annotated[bool, typer.Option("--stream", help="Push files through the live step.")] = False,
    chunk: Annotated[str | None, typer.Option(help="The size of each push, 10ms by default. Implies --stream.")] = None,
    realtime: Annotated[
        bool, typer.Option("--realtime", help="Replay files at their own pace, as live input.")
    ] = False,
    out: Annotated[list[str] | None, typer.Option(metavar="[SINK=]WHERE", help=_OUT)] = None,
    format: Annotated[str | None, typer.Option(help="The sink to use, such as jsonl, raven or clips.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an output file even if it may hold labels or a live log.")
    ] = False,
    onsets: Annotated[bool, typer.Option("--onsets", help="Also write a line as each event starts.")] = False,
    rate: Annotated[int | None, typer.Option(help="Standard input is raw PCM at this rate.")] = None,
    channels: Annotated[
        int | None, typer.Option(help="Of raw PCM. By default 1, or as many as the pipeline reads.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of raw PCM: s16le (the default), s32le or f32le.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="For files whose start states no zone: +02:00 or Europe/Berlin.")
    ] = None,
    ca_file: Annotated[
        str | None, typer.Option(metavar="FILE.pem", help="Certificates to trust for https, rtsps and rtmps.")
    ] = None,
    profile: Annotated[bool, typer.Option("--profile", help="Show each node's time and memory afterwards.")] = False,
    ray: options.Ray = None,
    device: options.Device = "cpu",
) -> None:
    """Run a pipeline on audio. Ctrl-C ends live input, and writes the events that are still open."""
    from audiograph.cli.monitor import Monitor
    from audiograph.jobs.models import load_to_run

    settings, sink_options = without_sink_options(pipeline, settings)
    graph = ag.load(pipeline, settings, device=device) if profile else load_to_run(pipeline, settings, device)
    stop = threading.Event()
    given = {"rate": rate, "channels": channels, "encoding": encoding, "timezone": timezone, "ca_file": ca_file}

    def going_live() -> None:
        return_freed_memory()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stopping)

    def stopping(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends the program at once

    with ExitStack() as stack:
        if profile:
            stack.enter_context(profiled(graph))
        if monitor := Monitor(graph) if sys.stderr.isatty() else None:
            stack.callback(monitor.clear)
        ag.run(
            graph,
            inputs or [],
            out=out,
            format=format,
            overwrite=overwrite,
            chunk=chunk or ("10ms" if stream else None),
            realtime=realtime,
            onsets=onsets,
            source_options={name: value for name, value in given.items() if value is not None},
            sink_options=sink_options,
            ray=ray,
            live=ag.LiveControl(stop, going_live, monitor, lean=True),
        )


def without_sink_options(pipeline: str, settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """`--set clips.before=2s` is for the sink that `--out` adds, unless the pipeline has a node of that name."""
    from audiograph.core.registry import installed
    from audiograph.jobs.models import node_names

    named = {key.partition(".")[0] for key in settings} & installed().subclasses(ag.Sink).keys()
    added = {name for name in named if name not in settings and f"{name}.type" not in settings}
    if added:
        added -= node_names(pipeline)
    rest: dict[str, Any] = {}
    sink_options: dict[str, dict[str, Any]] = {}
    for key, value in settings.items():
        name, _, option = key.partition(".")
        if name in added:
            sink_options.setdefault(name, {})[option] = value
        else:
            rest[key] = value
    return rest, sink_options
