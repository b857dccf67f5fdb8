"""A pipeline's graph with new weights and a dataset's labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from audiograph.core.ends import Decoder
from audiograph.core.errors import AudiographError
from audiograph.core.registry import Registry
from audiograph.pipeline.build import build, is_classifier
from audiograph.pipeline.recipe import read_recipe
from audiograph.pipeline.resolve import PipelineLike, resolve
from audiograph.runtime.graph import Graph, placed


def fresh_graph(
    pipeline: PipelineLike, settings: Mapping[str, Any], labels: Sequence[str], device: str, registry: Registry
) -> Graph:
    """Seeds torch with the recipe's seed."""
    if not labels:
        raise AudiographError("The dataset has no labels.")
    draft = resolve(pipeline, settings, registry)
    for entry in draft.nodes.values():
        if is_classifier(entry.kind):
            entry.options["labels"] = list(labels)
        if issubclass(entry.kind, Decoder) and draft.model is not None:
            # A model's thresholds for labels that are gone would be mistakes now.
            for name, value in entry.options.items():
                if isinstance(value, Mapping):
                    entry.options[name] = {label: each for label, each in value.items() if label in labels}
    draft.model = None
    torch.manual_seed(read_recipe(draft).settings.seed)
    graph = Graph(build(draft))
    if graph.classifier not in graph.untrained:
        raise draft.places.error(("nodes",), "training needs a `classifier` node.")
    graph.untrained.clear()
    return placed(graph, device)
