"""A pipeline's graph with new weights and a dataset's labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from audiograph.core.ends import Decoder
from audiograph.core.errors import AudiographError
from audiograph.core.registry import Registry
from audiograph.pipeline.build import build
from audiograph.pipeline.model import WEIGHTS_FILE
from audiograph.pipeline.recipe import read_recipe
from audiograph.pipeline.resolve import PIPELINE_FILE, PipelineLike, resolve
from audiograph.runtime.graph import Graph, placed
from audiograph.training.checkpoint import CHECKPOINT_FILE


def require_free(folder: Path, overwrite: bool) -> None:
    """That a new model may be written there."""
    if folder.is_file():
        raise AudiographError(f"{folder} is a file. `--out` names a folder.")
    # Weights beside a checkpoint, with no pipeline file, are those of a save that was killed.
    taken = (PIPELINE_FILE,) if (folder / CHECKPOINT_FILE).exists() else (PIPELINE_FILE, WEIGHTS_FILE)
    if not overwrite and any((folder / name).exists() for name in taken):
        raise AudiographError(f"{folder} already holds a model. Choose another --out, or pass --overwrite.")


def fresh_graph(
    pipeline: PipelineLike, settings: Mapping[str, Any], labels: Sequence[str], device: str, registry: Registry
) -> Graph:
    """Seeds torch with the recipe's seed."""
    if not labels:
        raise AudiographError("The dataset has no labels.")
    draft = resolve(pipeline, settings, registry)
    for entry in draft.nodes.values():
        if entry.kind.role == "head":
            entry.options["labels"] = list(labels)
        if issubclass(entry.kind, Decoder) and draft.model is not None:
            # A model's thresholds for labels that are gone would be mistakes now.
            for name, value in entry.options.items():
                if isinstance(value, Mapping):
                    entry.options[name] = {label: each for label, each in value.items() if label in labels}
    draft.model = None
    torch.manual_seed(read_recipe(draft).settings.seed)
    graph = Graph(build(draft))
    if graph.head not in graph.pipeline.heads:
        raise draft.places.error(("nodes",), "training needs a `classifier` node.")
    graph.untrained.forget(graph.pipeline.parts)
    return placed(graph, device)
