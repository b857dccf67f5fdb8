"""From a pipeline's source to its sinks."""

import itertools
import logging
import os
import threading
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from audiograph.core.duration import Duration
from audiograph.core.ends import Recording, Sink
from audiograph.core.errors import AudiographError, InputError
from audiograph.core.faults import report
from audiograph.core.spec import Spec
from audiograph.jobs.drive import Result, drive_files, drive_live
from audiograph.jobs.feed import paced, recordings
from audiograph.jobs.journal import Journal
from audiograph.jobs.outlets import choose_outlets, open_sinks
from audiograph.jobs.workers import spread
from audiograph.runtime.graph import Graph
from audiograph.runtime.identity import identity

_JOB_FILES = 32
log = logging.getLogger(__name__)


@attrs.frozen
class LiveControl:
    """Live input runs until it ends or `stop` is set. `starting` is called when the model is ready."""

    stop: threading.Event = attrs.Factory(threading.Event)
    starting: Callable[[], None] = lambda: None
    monitor: Sink | None = None  # gets the results beside the sinks


def run(
    graph: Graph,
    inputs: Sequence[str | os.PathLike[str]] = (),
    *,
    out: str | os.PathLike[str] | None = None,
    format: str | None = None,
    chunk: str | None = None,
    realtime: bool = False,
    onsets: bool = False,
    source_options: Mapping[str, Any] | None = None,
    ray: str | None = None,
    live: LiveControl | None = None,
) -> list[str]:
    """Run recordings into the sinks, and return a message for each that failed.

    With a `chunk` such as `"10ms"`, files are pushed through the live step in pieces of that length.
    """
    graph.eval().require_trained()
    path = None if out is None else Path(out)
    outlets = choose_outlets(graph.pipeline, path, format, onsets)
    found = recordings(graph.pipeline, [os.fspath(name) for name in inputs], source_options or {})
    if not found:
        return []
    _require_no_input(path, [*inputs, *(each.path for each in found if each.path)], graph)
    size = Spec.audio(graph.sample_rate).frames(Duration(chunk or "10ms"))
    found = [paced(each, graph.sample_rate, size) for each in found] if realtime else found
    control, is_live = live or LiveControl(), any(recording.live for recording in found)
    watchers = [control.monitor] if is_live and control.monitor else []
    read = [*(outlet.sources for outlet in outlets), *(sink.sources for sink in watchers)]
    outputs = list(dict.fromkeys(itertools.chain(*read)))
    only_events = all(outlet.kind.reads == "events" for outlet in outlets)
    journal = None
    if is_live:
        if len(found) > 1 and not all(outlet.kind.interleaves for outlet in outlets):
            raise AudiographError("This sink takes one live input at a time. Write a .jsonl or a .csv.")
        results = drive_live(graph, found, outputs, control.stop, control.starting)
    else:
        drive = partial(drive_files, graph, outputs=outputs, chunk=size if chunk else None)
        drive = partial(_on_workers, drive, ray, graph.device.type == "cuda") if ray else drive
        if path is not None and only_events and not onsets and len(found) > 1:
            journal = Journal(path.absolute(), identity(graph, outputs))
        results = _resumed(drive, found, journal) if journal else drive(found)
    with closing(results), open_sinks(graph.pipeline, outlets, path, is_live, len(found)) as sinks:
        failures = _write_all(results, [*watchers, *sinks], flush=path is None or is_live)
    if journal:
        journal.discard()
    return failures


def _require_no_input(out: Path | None, inputs: Sequence[str | os.PathLike[str]], graph: Graph) -> None:
    if out is not None and out.is_file():
        model = list(graph.pipeline.model.iterdir()) if graph.pipeline.model else []
        if any(os.path.exists(path) and out.samefile(path) for path in (*model, *inputs)):
            raise AudiographError(f"{out} is also an input. Choose another `--out`.")


def _write_all(results: Iterable[Result], sinks: Sequence[Sink], flush: bool) -> list[str]:
    failures, heard = [], False
    for result in results:
        for sink in sinks if result.outputs else ():
            sink.write(result.recording, {name: result.outputs[name] for name in sink.sources})
            if result.seconds is not None:
                sink.end(result.recording, result.seconds)
            if flush:
                sink.file.flush()
        heard = heard or bool(result.outputs)
        report(*result.faults)
        failures += [str(fault) for fault in result.faults if fault.fails]
        if result.error is not None:
            log.error("%s", result.error)
            failures.append(str(result.error))
    if failures and not heard:
        raise InputError("No input could be read, so nothing was written.")
    return failures


def _resumed(drive: Any, found: Sequence[Recording], journal: Journal) -> Generator[Result, None, None]:
    recalled = [journal.recall(recording) for recording in found]
    if any(recalled):
        log.info("Resuming: %d of %d recordings are done.", sum(map(bool, recalled)), len(found))
    with closing(drive([each for each, done in zip(found, recalled, strict=True) if not done])) as fresh:
        for done in recalled:
            for result in [done] if done else fresh:
                if not done:
                    journal.note(result)
                yield result
                if result.seconds is not None:
                    break


def _on_workers(drive: Any, ray: str, gpus: bool, found: Sequence[Recording]) -> Generator[Result, None, None]:
    size = max(1, min(_JOB_FILES, len(found) // 16))
    jobs = [(found[start : start + size],) for start in range(0, len(found), size)]
    yield from itertools.chain.from_iterable(spread(partial(_listed, drive), jobs, ray=ray, gpus=gpus))


def _listed(drive: Any, found: Sequence[Recording]) -> list[Result]:
    return list(drive(found))
