"""From a pipeline's source to its sinks.

Audio goes one way: `feed` reads it, `drive` steps it through the graph, and `outlets` hands the results to the sinks.
"""

import itertools
import os
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import attrs

from audiograph.core.duration import Duration
from audiograph.core.errors import AudiographError
from audiograph.core.sink import Sink
from audiograph.core.source import Recording
from audiograph.core.spec import Spec
from audiograph.jobs import feed
from audiograph.jobs.destinations import Out, Outlet, choose_outlets
from audiograph.jobs.drive import Result, drive_files, drive_live
from audiograph.jobs.journal import Drive, Journal
from audiograph.jobs.outlets import Outlets
from audiograph.jobs.output_files import OutputFiles, file_id
from audiograph.jobs.workers import spread
from audiograph.streaming.model import Model

_JOB_FILES = 32


@attrs.frozen
class LiveControl:
    """Live input runs until it ends or `stop` is set. `starting` is called when the model is ready."""

    stop: threading.Event = attrs.Factory(threading.Event)
    starting: Callable[[], None] = lambda: None
    monitor: Sink | None = None  # gets the results beside the sinks
    lean: bool = False  # saves memory, and may leave the model slower afterwards


def run(
    graph: Model,
    inputs: Sequence[str | os.PathLike[str]] = (),
    *,
    out: Out | Sequence[Out] | None = None,
    format: str | None = None,
    overwrite: bool = False,
    chunk: str | None = None,
    realtime: bool = False,
    onsets: bool = False,
    source_options: Mapping[str, Any] | None = None,
    sink_options: Mapping[str, Mapping[str, Any]] | None = None,
    ray: str | None = None,
    live: LiveControl | None = None,
) -> list[str]:
    """Run recordings into the sinks, and return a message for each failure.

    `out` is what `--out` takes, or a list of such: `["log.jsonl", "clips=clips/", "mqtt://broker/house"]`.
    `sink_options` are by the sink's type: `{"clips": {"before": "2s"}}`.
    With a `chunk` such as `"10ms"`, files are pushed through the live step in chunks of that length.
    """
    graph.ready()
    outs = [] if out is None else [out] if isinstance(out, str | os.PathLike) else out
    chosen = choose_outlets(graph.pipeline, outs, format, sink_options or {})
    recordings = feed.recordings(graph.pipeline, [os.fspath(name) for name in inputs], source_options or {})
    if not recordings:
        return []
    size = Spec.audio(graph.sample_rate).frames(Duration(chunk or "10ms"))
    if realtime:
        recordings = [feed.paced(each, graph.sample_rate, size) for each in recordings]
    files = _output_files(graph, inputs, recordings, overwrite)
    _require_able_sinks(chosen, onsets, several_live=files.live and len(recordings) > 1)
    control = live or LiveControl()
    monitors = [control.monitor] if files.live and control.monitor else []
    outputs = list(dict.fromkeys(itertools.chain(*(each.sources for each in chosen), *(m.sources for m in monitors))))

    journal = None
    if files.live:
        results = _listen(graph, recordings, outputs, control)
    else:
        drive: Drive = partial(drive_files, graph, outputs=outputs, push=size if chunk else 0)
        if ray:
            drive = partial(_on_ray, drive, ray, graph.on_gpu)
        journal = _journal(graph, chosen, outputs) if len(recordings) > 1 else None
        results = journal.resume(drive, recordings) if journal else drive(recordings)

    with Outlets(recordings, files, onsets, graph.pipeline.source) as outlets, closing(results):
        outlets.sinks += monitors
        outlets.open(chosen, {name: graph.pipeline.nodes[name].instance.output for name in outputs})
        outlets.write(results)
    if journal:
        journal.discard()
    return outlets.failures


def _output_files(
    graph: Model, inputs: Sequence[str | os.PathLike[str]], recordings: Sequence[Recording], overwrite: bool
) -> OutputFiles:
    model = graph.pipeline.model.iterdir() if graph.pipeline.model else ()
    read = (*model, *inputs, *(each.path for each in recordings if each.path))
    return OutputFiles(
        inputs=frozenset(file_id(path) for path in read if os.path.exists(path)),
        live=any(each.live for each in recordings),
        repeatable=all(not each.live or each.path or each.name == "-" for each in recordings),
        overwrite=overwrite,
    )


def _require_able_sinks(outlets: Sequence[Outlet], onsets: bool, several_live: bool) -> None:
    if onsets and not any(outlet.kind.announces for outlet in outlets):
        raise AudiographError("--onsets needs the terminal table, a .jsonl file or a URL.")
    for outlet in outlets:
        if several_live and not (outlet.kind.interleaves or outlet.has_a_file_for_each):
            fix = "Write a .jsonl or a .csv, or give it a folder, as in `--out FORMAT=FOLDER/`."
            raise AudiographError(f"The sink `{outlet.name}` takes one live input at a time. {fix}")


def _listen(
    graph: Model, recordings: Sequence[Recording], outputs: Sequence[str], control: LiveControl
) -> Generator[Result]:
    if control.lean:
        graph.shed()
    streams = graph.streams(len(recordings), outputs=outputs)  # first, since no audio may wait for the model
    control.starting()
    with closing(feed.live_chunks(recordings, control.stop)) as arrivals:
        yield from drive_live(streams, arrivals)


def _journal(graph: Model, outlets: Sequence[Outlet], outputs: Sequence[str]) -> Journal | None:
    """Only events are small enough to keep. The journal lies beside the first output that is no pipe or device."""
    paths = [outlet.path.absolute() for outlet in outlets if outlet.path]
    paths = [path for path in paths if not os.path.exists(path) or path.is_file() or path.is_dir()]
    if not paths or any(outlet.kind.reads != "events" for outlet in outlets):
        return None
    return Journal(paths[0], graph.fingerprint(outputs))


def _on_ray(drive: Drive, address: str, gpus: bool, recordings: Sequence[Recording]) -> Generator[Result]:
    size = max(1, min(_JOB_FILES, len(recordings) // 16))
    jobs = [(batch,) for batch in itertools.batched(recordings, size, strict=False)]
    yield from itertools.chain.from_iterable(spread(partial(_listed, drive), jobs, ray=address, gpus=gpus))


def _listed(drive: Drive, recordings: Sequence[Recording]) -> list[Result]:
    return list(drive(recordings))
