"""Choosing the sinks of a run, and where they write."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import attrs

from audiograph.core.ends import Decoder, Sink, Target
from audiograph.core.errors import AudiographError, suggest
from audiograph.core.files import whole_file, whole_folder
from audiograph.pipeline.build import Pipeline


@attrs.frozen
class Outlet:
    kind: Any
    config: Any
    sources: tuple[str, ...]


def choose_outlets(pipeline: Pipeline, out: Path | None, format: str | None, onsets: bool) -> list[Outlet]:
    """The declared sinks, unless `format` names one or the ending of `out` picks one."""
    declared = [Outlet(p.kind, p.config, p.inputs) for p in map(pipeline.parts.get, pipeline.named(Sink)) if p]
    offers = pipeline.registry.offers("node")
    sinks = {name: found[0].value for name, found in offers.items() if issubclass(found[0].value, Sink)}
    if format is not None:
        if format not in sinks:
            raise AudiographError(f"There is no format `{format}`. {suggest(format, sinks)}")
        outlets = [_outlet(pipeline, declared, format)]
    elif out is not None:
        outlets = [_by_ending(pipeline, declared, sinks, out)]
    elif not declared:
        raise AudiographError("This pipeline has no sink. Add one, or choose one with `--out` or `--format`.")
    else:
        outlets = declared
    for outlet in outlets:
        if out is None and outlet.kind.binary:
            raise AudiographError(f"This sink writes a file. Name it with `--out NAME{outlet.kind.endings[0]}`.")
        if onsets and not hasattr(outlet.config, "onsets"):
            raise AudiographError("--onsets needs the terminal table or a .jsonl file.")
    return (
        [attrs.evolve(each, config=attrs.evolve(each.config, onsets=True)) for each in outlets] if onsets else outlets
    )


def _by_ending(pipeline: Pipeline, declared: list[Outlet], sinks: dict[str, Any], out: Path) -> Outlet:
    ending = "" if out.is_dir() else out.suffix.lower()
    if not ending:
        folders = "|".join(name for name, kind in sinks.items() if "" in kind.endings)
        raise AudiographError(
            f"{out}: give an ending such as .jsonl or .csv, or fill a folder with --format {folders}."
        )
    for outlet in declared:
        if ending in outlet.kind.endings:
            return outlet
    names = [name for name, kind in sinks.items() if ending in kind.endings]
    if not names:
        endings = {ending for kind in sinks.values() for ending in kind.endings if ending}
        raise AudiographError(f"{out}: no sink writes `{ending}` files. {suggest(ending, endings)}")
    names = [name for name in names if _inputs(pipeline, sinks[name].reads)] or names
    # Events are what a detector is run for, so its frames are written only on request.
    names = [name for name in names if sinks[name].reads == "events"] or names
    if len(names) > 1:
        raise AudiographError(f"{out}: several sinks write `{ending}`. Choose with --format {'|'.join(names)}.")
    return _outlet(pipeline, declared, names[0])


def _outlet(pipeline: Pipeline, declared: list[Outlet], name: str) -> Outlet:
    kind = pipeline.registry.find("node", name).value
    inputs = _inputs(pipeline, kind.reads)
    if not inputs:
        raise AudiographError(f"The `{name}` sink writes {kind.reads}, and this pipeline gives none.")
    return next((outlet for outlet in declared if outlet.kind is kind), Outlet(kind, kind.Config(), inputs))


def _inputs(pipeline: Pipeline, reads: str) -> tuple[str, ...]:
    decoders = pipeline.named(Decoder)
    if reads == "events":
        return tuple(decoders)
    if reads == "frames":
        return tuple(name for name in pipeline.outputs if name not in decoders)
    first = [n for n, part in pipeline.parts.items() if pipeline.source in part.inputs and part.instance is not None]
    return tuple(dict.fromkeys([pipeline.source, *first, *pipeline.outputs, *decoders]))


@contextmanager
def open_sinks(
    pipeline: Pipeline, outlets: list[Outlet], out: Path | None, live: bool, count: int
) -> Iterator[list[Sink]]:
    """`count` is the number of recordings."""
    with ExitStack() as stack:
        target, kind = Target(sys.stdout.buffer, None, live, count), outlets[0].kind
        if out is not None and "" in kind.endings and (out.is_dir() or not out.suffix):
            if live:
                out.mkdir(parents=True, exist_ok=True)
            target = attrs.evolve(target, folder=out if live else stack.enter_context(whole_folder(out)))
        elif out is not None:
            if out.is_dir():
                raise AudiographError(f"{out} is a folder. `--out` names a file.")
            out.parent.mkdir(parents=True, exist_ok=True)
            # A log is added to line by line, and a pipe or a device cannot be replaced.
            direct = (live and kind.appends) or (out.exists() and not out.is_file())
            target = attrs.evolve(
                target, file=stack.enter_context(_appending(out) if direct else whole_file(out.resolve()))
            )
        sinks = []
        for outlet in outlets:
            sources = {name: pipeline.parts[name].instance.output for name in outlet.sources}
            sinks.append(outlet.kind(outlet.config, sources, target))
        yield sinks
        for sink in sinks:
            sink.close()
        target.file.flush()


def _appending(log: Path) -> BinaryIO:
    cut = False
    if log.is_file() and log.stat().st_size:
        with log.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            cut = file.read() != b"\n"
    opened = log.open("ab")
    opened.write(b"\n" * cut)  # a line that a crash cut short must not spoil the next
    return opened
