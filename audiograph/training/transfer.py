"""Starting from another model's weights."""

import logging
import textwrap
from pathlib import Path

import torch

from audiograph.core.errors import AudiographError
from audiograph.core.registry import Registry
from audiograph.pipeline.model import read_weights
from audiograph.pipeline.resolve import PipelineLike
from audiograph.runtime.graph import Graph, load

log = logging.getLogger(__name__)


def start_from(init: PipelineLike | None, graph: Graph) -> list[str]:
    """Load the weights of `init`, or else of the recipe's. Returns what they were trained on."""
    init = graph.pipeline.recipe.settings.init if init is None else init
    if init is None or init == "none":
        return []
    donor, folder = open_donor(init, graph.pipeline.registry)
    transfer(donor, graph)
    return sorted(read_weights(folder)[1])


def open_donor(init: PipelineLike, registry: Registry) -> tuple[Graph, Path]:
    """The model, and its folder."""
    donor = load(init, registry=registry)
    if donor.pipeline.model is None:
        raise AudiographError("--init takes a trained model, and this pipeline has no weights.")
    return donor, donor.pipeline.model


@torch.no_grad()
def transfer(donor: Graph, graph: Graph) -> None:
    """Copy each tensor whose name and shape match. The classifier keeps the rows of labels that match."""
    theirs, classifier = donor.nodes.state_dict(), graph.head
    old = [label.casefold() for label in donor.scores.labels] if donor.pipeline.heads else []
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
    names = textwrap.shorten(", ".join(shared), 200, placeholder=" ...")
    for node, flags in copied.items():
        if node == classifier and any(flags):
            log.info("--init: `%s` keeps %d of its %d labels: %s", node, len(shared), len(new), names)
        else:
            log.info("--init: `%s` loaded %d of its %d tensors.", node, sum(flags), len(flags))
