"""A pipeline as a torch module."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from audiograph.errors import AudiographError, PipelineError, suggest
from audiograph.graph.block import Wired, flatten
from audiograph.graph.ends import Decoder
from audiograph.graph.node import Node
from audiograph.graph.results import Events, Outputs
from audiograph.graph.spec import Spec
from audiograph.pipeline.build import Pipeline, build
from audiograph.pipeline.model import load_weights
from audiograph.pipeline.resolve import PipelineLike, resolve
from audiograph.registry import Registry, installed
from audiograph.runtime.offline import row_lengths, run_offline
from audiograph.runtime.route import Route
from audiograph.runtime.streams import Stream, Streams


class Nodes(nn.Module):
    """By name. Unlike in a `ModuleDict`, `values` or `keys` is a fine name."""

    def __getitem__(self, name: str) -> Any:
        return self._modules[name]


class Graph(nn.Module):
    """Call it on a batch, or open streams on it. Both give the same results."""

    _anchor: Tensor

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self.pipeline = pipeline
        self.untrained = set(pipeline.classifiers)
        self.nodes = Nodes()
        self._wired = [Wired(n, pipeline.parts[n].instance, pipeline.parts[n].inputs) for n in pipeline.named(Node)]
        for wired in self._wired:
            self.nodes.add_module(wired.name, wired.node)
        # Tells the device even of a graph that has no weights.
        self.register_buffer("_anchor", torch.zeros(0), persistent=False)
        self._routes: dict[tuple[str, ...], Route] = {}
        self.route()
        self.eval()

    @property
    def sample_rate(self) -> int:
        return self.pipeline.parts[self.pipeline.source].instance.output.sample_rate

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    @property
    def classifier(self) -> str:
        """The name of the one node that is trained against labels."""
        names = self.pipeline.classifiers
        if len(names) != 1:
            message = f"training and evaluation need exactly one `classifier` node, and there are {len(names)}."
            raise self.pipeline.places.error(("nodes",), message)
        return names[0]

    @property
    def scores(self) -> Spec:
        """The classifier's output, with its `labels`."""
        return self.nodes[self.classifier].output

    def route(self, outputs: Sequence[str] | None = None) -> Route:
        """What must run to give `outputs`: nodes, or parts of blocks such as `scores.logits`."""
        names = self.pipeline.outputs if outputs is None else tuple(outputs)
        if names not in self._routes:
            known = [self.pipeline.source, *self.pipeline.named(Decoder), *(w.name for w in flatten(self._wired))]
            for name in names:
                if name not in known:
                    raise PipelineError(f"There is no output `{name}`. {suggest(name, known)}")
            self._routes[names] = Route(self.pipeline, self._wired, names)
        return self._routes[names]

    def forward(
        self, waveforms: Any, lengths: Tensor | Sequence[int] | None = None, *, outputs: Sequence[str] | None = None
    ) -> Outputs:
        """Run `[batch, samples]` at `sample_rate`. What lies past a row's length has no effect."""
        route = self.route(outputs)
        waveforms = torch.as_tensor(waveforms)
        counts = row_lengths(waveforms, lengths)
        # Batch statistics must span the whole crop, so training takes one step.
        results: Outputs = run_offline(route.plan, waveforms.to(self._anchor), counts, one_step=self.training)
        for name, (decoder, feeder) in route.decoders.items():
            scores = results[feeder].values.detach().float().cpu().numpy()
            rows = zip(scores, results[feeder].counts, counts, strict=True)
            results[name] = Events([decoder.start().push(s[:n], end / self.sample_rate) for s, n, end in rows])
        return {name: results[name] for name in route.outputs}

    def streams(self, slots: int, *, compiled: bool = True, outputs: Sequence[str] | None = None) -> Streams:
        """Open `slots` independent live streams that are computed together."""
        if self.training:
            raise AudiographError("Call `graph.eval()` before opening a stream: training needs whole clips.")
        return Streams(self.route(outputs), slots, self.device, compiled)

    def stream(self, *, compiled: bool = True, outputs: Sequence[str] | None = None) -> Stream:
        """Open one live stream."""
        return Stream(self.streams(1, compiled=compiled, outputs=outputs))

    def require_trained(self) -> None:
        for name in sorted(self.untrained):
            raise self.pipeline.places.error(
                ("nodes", name),
                "this classifier has no weights. Make a model with `audiograph train PIPELINE DATASET --out DIR`.",
            )


def load(
    pipeline: PipelineLike,
    set: Mapping[str, Any] | None = None,
    *,
    device: str | torch.device = "cpu",
    weights: bool = True,
    registry: Registry | None = None,
) -> Graph:
    """Build a graph, in eval mode, from a pipeline's name, a file, a model folder or a dict.

    `set` changes options, as in `{"events.on": 0.7}`. `weights=False` starts a model at random.
    """
    built = build(resolve(pipeline, set or {}, registry or installed()))
    graph = Graph(built)
    if weights:
        graph.untrained -= load_weights(built)
    return placed(graph, device)


def placed(graph: Graph, device: str | torch.device) -> Graph:
    try:
        return graph.to(torch.empty(0, device=device).device)
    except (RuntimeError, AssertionError) as error:
        raise AudiographError(f"The device `{device}` cannot be used: {error}") from error
