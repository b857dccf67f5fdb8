"""Starting from another model's weights."""

import logging
from pathlib import Path

import torch

from audiograph.core.errors import AudiographError
from audiograph.core.registry import Registry
from audiograph.pipeline.resolve import PipelineLike
from audiograph.runtime.graph import Graph, load

log = logging.getLogger(__name__)


def open_donor(init: PipelineLike, registry: Registry) -> tuple[Graph, Path]:
    """The model, and its folder."""
    donor = load(init, registry=registry)
    if donor.pipeline.model is None:
        raise AudiographError("--init takes a trained model, and this pipeline has no weights.")
    return donor, donor.pipeline.model


@torch.no_grad()
def transfer(donor: Graph, graph: Graph) -> None:
    """Copy each tensor whose name and shape match. The classifier keeps the rows of labels that match."""
    theirs, classifier = donor.nodes.state_dict(), graph.classifier
    old = [label.casefold() for label in donor.scores.labels] if donor.pipeline.classifiers else []
    new = [label.casefold() for label in graph.scores.labels]
    shared = [label for label in new if label in old]
    copied: dict[str, list[bool]] = {}
    for name, tensor in graph.nodes.state_dict().items():
        node, other = name.partition(".")[0], theirs.get(name)
        same_type = other is not None and donor.pipeline.parts[node].type == graph.pipeline.parts[node].type
        fits = False
        if other is not None and same_type and node == classifier:
            # A head has one row for each label, or several such groups of rows.
            rows, other_rows = tensor.unflatten(0, (-1, len(new))), other.unflatten(0, (-1, len(old)))
            if fits := bool(shared) and rows[:, 0].shape == other_rows[:, 0].shape:
                rows[:, [new.index(s) for s in shared]] = other_rows[:, [old.index(s) for s in shared]].to(rows)
        elif other is not None and (fits := same_type and other.shape == tensor.shape):
            tensor.copy_(other)
        copied.setdefault(node, []).append(fits)
    if not any(any(flags) for flags in copied.values()):
        raise AudiographError("--init: that model has no weights that fit this pipeline's nodes.")
    for node, flags in copied.items():
        if node == classifier and any(flags):
            log.info("--init: `%s` keeps %d of its %d labels: %s", node, len(shared), len(new), ", ".join(shared))
        else:
            log.info("--init: `%s` loaded %d of its %d tensors.", node, sum(flags), len(flags))
