"""Opening a pipeline or an exported file, with torch only where it is needed."""

import contextlib
import os
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import attrs

from audiograph.core.errors import AudiographError, PipelineError
from audiograph.core.registry import NO_TORCH, Registry, installed
from audiograph.pipeline.resolve import PIPELINE_FILE, WEIGHTS_FILE, PipelineLike, locate, resolve
from audiograph.streaming.compiled import Compiled
from audiograph.streaming.exported import read_exported
from audiograph.streaming.kept import kept_step
from audiograph.streaming.model import Model


def load(
    pipeline: PipelineLike,
    set: Mapping[str, Any] | None = None,
    *,
    device: Any = "cpu",
    weights: bool = True,
    registry: Registry | None = None,
) -> Any:
    """Open a pipeline's name, a YAML file, a model folder or a dict as a `Graph`, in eval mode.

    `set` changes options, as in `{"events.on": 0.7}`. `weights=False` starts a model at random. An .onnx file from
    `export` gives a `Compiled` model, which streams and runs in the same way, without torch.
    """
    registry = registry or installed()
    if _is_exported(pipeline):
        path = Path(str(pipeline))
        if str(device) != "cpu":
            raise AudiographError("An exported model runs on the CPU. Leave out `--device`, or run its pipeline.")
        return Compiled(read_exported(path), [path], set or {}, registry)
    if find_spec("torch") is None:
        if weights and str(device) == "cpu" and (kept := _kept(pipeline, set or {}, registry, strict=True)):
            return kept
        raise AudiographError(f"`{pipeline}`: {NO_TORCH}")
    graphs = import_module("audiograph.runtime.graph")
    return graphs.load(pipeline, set, device=device, weights=weights, registry=registry)


def load_to_run(pipeline: str, settings: Mapping[str, Any], device: str) -> Model:
    """As `load`, but a model whose step is compiled already is not built, which saves importing torch."""
    if device == "cpu" and not _is_exported(pipeline) and (kept := _kept(pipeline, settings, installed())):
        return kept
    return load(pipeline, settings, device=device)


def node_names(pipeline: str) -> set[str]:
    """The names that `--set` can reach in a pipeline or an exported file."""
    if _is_exported(pipeline):
        return set(read_exported(Path(pipeline)).about["nodes"])
    kept = _kept(pipeline, {}, installed())
    return set(kept.pipeline.nodes if kept else resolve(pipeline, {}, installed()).nodes)


def _is_exported(pipeline: PipelineLike) -> bool:
    return not isinstance(pipeline, Mapping) and os.fspath(pipeline).lower().endswith(".onnx")


def _kept(
    pipeline: PipelineLike, settings: Mapping[str, Any], registry: Registry, strict: bool = False
) -> Model | None:
    """None where the settings need the whole graph, or are wrong: the graph then says why, unless this is `strict`."""
    path = None if isinstance(pipeline, Mapping) else locate(os.fspath(pipeline), Path(), registry, [])
    if path is None or path.name != PIPELINE_FILE or (step := kept_step(path.parent, registry)) is None:
        return None
    with contextlib.suppress(*() if strict else (PipelineError,)):
        model = Compiled(step, [path, path.with_name(WEIGHTS_FILE)], settings, registry)
        model.pipeline = attrs.evolve(model.pipeline, model=path.parent)
        return model
    return None
