"""Opening a pipeline or an exported file, with torch only where it is needed."""

import os
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from audiograph.core.errors import AudiographError
from audiograph.core.registry import NO_TORCH, Registry, installed
from audiograph.pipeline.resolve import PipelineLike
from audiograph.streaming.exported import Exported


def load(
    pipeline: PipelineLike,
    set: Mapping[str, Any] | None = None,
    *,
    device: Any = "cpu",
    weights: bool = True,
    registry: Registry | None = None,
) -> Any:
    """Build a `Graph`, in eval mode, from a pipeline's name, a YAML file, a model folder or a dict.

    `set` changes options, as in `{"events.on": 0.7}`. `weights=False` starts a model at random.
    An .onnx file from `export` gives an `Exported` model, which streams and runs in the same way, without torch.
    """
    if not isinstance(pipeline, Mapping) and os.fspath(pipeline).lower().endswith(".onnx"):
        if str(device) != "cpu":
            raise AudiographError("An exported model runs on the CPU. Leave out `--device`, or run its pipeline.")
        return Exported(Path(pipeline), set or {}, registry or installed())
    if find_spec("torch") is None:
        raise AudiographError(f"`{pipeline}`: {NO_TORCH}")
    return import_module("audiograph.runtime.graph").load(
        pipeline, set, device=device, weights=weights, registry=registry
    )
