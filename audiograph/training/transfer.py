"""Starting from another model's weights."""

import logging
import textwrap
from collections.abc import Collection
from pathlib import Path

import attrs
import torch

from audiograph.core.errors import AudiographError
from audiograph.core.options import owner_of
from audiograph.core.registry import Registry
from audiograph.pipeline.model import first_change, read_weights
from audiograph.pipeline.resolve import PipelineLike
from audiograph.runtime.graph import Graph, load

RANDOM = "none"  # as `init`
log = logging.getLogger(__name__)


@attrs.frozen
class Start:
    """Where a graph's first weights came from."""

    folder: Path | None = None
    loaded: frozenset[str] = frozenset()  # the tensors that came whole

    @property
    def name(self) -> str:
        return self.folder.resolve().name if self.folder else "random weights"

    def heard(self) -> list[str]:
        """What those weights were trained on."""
        return sorted(read_weights(self.folder)[1]) if self.folder else []


def start_from(init: PipelineLike | None, graph: Graph) -> Start:
    """Load what fits of `init`. Without one, a model or its variant keeps those of its weights that are still right."""
    pipeline = graph.pipeline
    if init == RANDOM or (init is None and pipeline.model is None):
        return Start()
    donor, folder = open_donor(init or pipeline.model or "", pipeline.registry)
    if init is None:
        nodes = _unchanged(donor, graph)
        return Start(folder, transfer(donor, graph, nodes)) if nodes else Start()
    if not (loaded := transfer(donor, graph, pipeline.parts)):
        raise AudiographError("--init: that model has no weights that fit this pipeline's nodes.")
    return Start(folder, loaded)


def open_donor(init: PipelineLike, registry: Registry) -> tuple[Graph, Path]:
    """The model, and its folder."""
    donor = load(init, registry=registry)
    if donor.pipeline.model is None:
        raise AudiographError("--init takes a trained model, and this pipeline has no weights.")
    return donor, donor.pipeline.model


def _unchanged(donor: Graph, graph: Graph) -> list[str]:
    """The nodes with weights that compute what they did in the donor. The classifier may have other labels."""
    pipeline, nodes = graph.pipeline, []
    for name in dict.fromkeys(owner_of(key) for key in graph.nodes.state_dict()):
        change = first_change(pipeline, donor.pipeline, [name])
        if change == (graph.head, "labels"):
            change = first_change(pipeline, donor.pipeline, pipeline.parts[name].inputs)
        if change:
            hint = "--init MODEL loads the weights all the same."
            log.warning("`%s` starts at random, since `%s` has another `%s` than in the model. %s", name, *change, hint)
        else:
            nodes.append(name)
    return nodes


@torch.no_grad()
def transfer(donor: Graph, graph: Graph, nodes: Collection[str]) -> frozenset[str]:
    """Copy each tensor of `nodes` whose name and shape match. The classifier keeps the rows of labels that match.

    Returns the names of those that were copied whole.
    """
    theirs, classifier = donor.nodes.state_dict(), graph.head
    old, new = donor.scores.labels if donor.pipeline.heads else (), graph.scores.labels
    by_case = {label.casefold(): row for row, label in enumerate(old)} | {label: row for row, label in enumerate(old)}
    shared = [label for label in new if label in by_case or label.casefold() in by_case]
    old_rows = [by_case[label if label in by_case else label.casefold()] for label in shared]
    copied: dict[str, dict[str, bool]] = {}
    for name, tensor in graph.nodes.state_dict().items():
        node, other = owner_of(name), theirs.get(name)
        if node not in nodes:
            continue
        same_type = other is not None and donor.pipeline.parts[node].type == graph.pipeline.parts[node].type
        fits = False
        if other is not None and same_type and node == classifier:
            # A head has one row for each label, or several such groups of rows.
            rows, other_rows = tensor.unflatten(0, (-1, len(new))), other.unflatten(0, (-1, len(old)))
            if fits := bool(shared) and rows[:, 0].shape == other_rows[:, 0].shape:
                rows[:, [new.index(s) for s in shared]] = other_rows[:, old_rows].to(rows)
        elif other is not None and (fits := same_type and other.shape == tensor.shape):
            tensor.copy_(other)
        copied.setdefault(node, {})[name] = fits
    names = textwrap.shorten(", ".join(shared), 100, placeholder=" ...")
    for node, flags in copied.items():
        if node == classifier and any(flags.values()):
            log.info("`%s` keeps %d of its %d labels from the model: %s", node, len(shared), len(new), names)
        else:
            log.info("`%s` loaded %d of its %d tensors from the model.", node, sum(flags.values()), len(flags))
    whole = (flags for node, flags in copied.items() if node != classifier or len(shared) == len(new))
    return frozenset(name for flags in whole for name, fits in flags.items() if fits)
