"""`train --add`: new labels beside a model's own, whose scores stay as they are."""

import logging
from collections.abc import Mapping
from typing import Any

from audiograph.core.decoder import Decoder
from audiograph.core.errors import AudiographError, counted
from audiograph.pipeline.build import Pipeline
from audiograph.pipeline.resolve import PipelineLike
from audiograph.runtime.graph import Graph, load
from audiograph.training.transfer import transfer

log = logging.getLogger(__name__)


class Addition:
    """Only the head of `graph` learns, since the old labels read everything before it."""

    def __init__(
        self, pipeline: PipelineLike, settings: Mapping[str, Any], wiring: Mapping[str, Any], graph: Graph
    ) -> None:
        """`wiring` holds the settings that gave `graph` its shortcut."""
        if graph.pipeline.model is None:
            raise AudiographError("--add keeps a trained model's labels, and this pipeline has no weights.")
        if len(graph.pipeline.heads) > 1 or graph.targets != "labels" or graph.scores.exclusive:
            raise AudiographError("--add needs one classifier with sigmoid scores, such as that of `detect`.")
        self.pipeline, self.settings, self.graph = pipeline, {**settings, **wiring}, graph
        self.base = load(pipeline, settings, registry=graph.pipeline.registry)
        old = {label.casefold() for label in self.base.scores.labels}
        self.labels = [label for label in graph.scores.labels if label.casefold() not in old]
        if not self.labels:
            raise AudiographError("--add: the model has all of these labels already. Rename them, or leave out --add.")
        if kept := [label for label in graph.scores.labels if label not in self.labels]:
            log.warning(
                "--add leaves the scores of %s that the model has, such as `%s`.", counted(len(kept), "label"), kept[0]
            )
        self.frozen = tuple(name for name in graph.pipeline.tensor_nodes if name != graph.head)

    def joined(self, trained: Pipeline) -> Pipeline:
        """The model with both sets of labels. `trained` has the new ones' thresholds."""
        head = self.graph.head
        settings = {**self.settings, f"{head}.labels": [*self.base.scores.labels, *self.labels]}
        for name in trained.named(Decoder):
            option = trained.nodes[name].instance.threshold_option
            chosen, before = (getattr(each.nodes[name].config, option, None) for each in (trained, self.base.pipeline))
            if isinstance(chosen, dict):
                own = {label: chosen[label] for label in self.labels if label in chosen}
                settings[f"{name}.{option}"] = (before if isinstance(before, dict) else {"*": before}) | own
        # `old` has zeros in a new shortcut, which replace what `graph` has learned there for the old labels.
        old, whole = (
            load(self.pipeline, own, weights=False, registry=trained.registry) for own in (self.settings, settings)
        )
        old.nodes.load_state_dict(self.base.nodes.state_dict(), strict=False)
        transfer(self.graph, whole, [head])
        transfer(old, whole, whole.pipeline.nodes)
        return whole.pipeline
