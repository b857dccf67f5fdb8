"""A pipeline as a torch module."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from audiograph.core.ends import Decoder
from audiograph.core.errors import AudiographError, PipelineError, suggest
from audiograph.core.registry import Registry, installed
from audiograph.core.results import Events, Outputs
from audiograph.core.spec import Spec
from audiograph.graph.block import Wired, flatten
from audiograph.graph.node import Node
from audiograph.graph.plan import needed_stages
from audiograph.pipeline.build import Pipeline, build
from audiograph.pipeline.model import load_weights
from audiograph.pipeline.resolve import PipelineLike, resolve
from audiograph.runtime.captured import Captures
from audiograph.runtime.offline import row_lengths, run_offline
from audiograph.runtime.route import Route
from audiograph.streaming.streams import Stream, Streams


class Nodes(nn.Module):
    """By name. Unlike in a `ModuleDict`, `values` or `half` is a fine name."""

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
        wired = [Wired(n, pipeline.parts[n].instance, pipeline.parts[n].inputs) for n in pipeline.named(Node)]
        for each in wired:
            self.nodes._modules[each.name] = each.node
        self.stages = list(flatten(wired))
        self.source = pipeline.source
        self.frozen: tuple[str, ...] = ()  # nodes that training leaves as they are
        self.mixed_precision = False  # in training only, as are the captures
        self.captures: Captures | None = None
        # Tells the device even of a graph that has no weights.
        self.register_buffer("_anchor", torch.zeros(0), persistent=False)
        self._routes: dict[tuple[tuple[str, ...], bool], Route] = {}
        self.eval().route()

    @property
    def sample_rate(self) -> int:
        return self.pipeline.parts[self.pipeline.source].instance.output.sample_rate

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    @property
    def classifier(self) -> str:
        """The name of the one node that is trained against labels, or else of the one that has its own."""
        names = self.pipeline.classifiers or [n for n in self.pipeline.named(Node) if self.nodes[n].output.labels]
        if len(names) != 1:
            message = f"training and evaluation need exactly one `classifier` node, and there are {len(names)}."
            raise self.pipeline.places.error(("nodes",), message)
        return names[0]

    @property
    def scores(self) -> Spec:
        """The classifier's output, with its `labels`."""
        return self.nodes[self.classifier].output

    @property
    def selectors(self) -> list[str]:
        """The names of the nodes that choose a context."""
        return [name for name in self.pipeline.named(Node) if self.nodes[name].output.choices]

    def before(self, selector: str) -> list[str]:
        """The selector, and the other edges that the nodes which it steers read."""
        steered = self._after(selector)
        read = [name for stage in steered.values() for name in stage.inputs if name not in steered]
        return list(dict.fromkeys([selector, *read]))

    def per_decision(self, selector: str) -> bool:
        """Whether a frame of the scores needs only the decision at its own time."""
        steered = [stage.node for stage in self._after(selector).values()]
        return all(node.per_decision or not node.initial_state(1) for node in steered)

    def _after(self, name: str) -> dict[str, Wired]:
        found: dict[str, Wired] = {}
        for stage in self.stages:
            if any(feeder == name or feeder in found for feeder in stage.inputs):
                found[stage.name] = stage
        return found

    def upstream(self, node: str) -> set[str]:
        """`node`, and the tensor nodes that it depends on."""
        return {stage.name.partition(".")[0] for stage in needed_stages(self.stages, [node])}

    def frame_counts(self, output: str, lengths: Tensor) -> Tensor:
        """How many frames `output` has for recordings of `lengths`."""
        return self.route([output]).plan.lengths(lengths)[0]

    def starting_at(self, node: str) -> "Graph":
        """The same nodes and weights, as a graph that is called with the frames of `node`."""
        rest = copy.copy(self)
        rest.source, rest._routes = node, {}
        return rest

    def route(self, outputs: Sequence[str] | None = None, gated: bool = True) -> Route:
        """What must run to give `outputs`: nodes, or parts of blocks such as `scores.logits`.

        Gates keep every frame in training.
        """
        key = self.pipeline.outputs if outputs is None else tuple(outputs), gated and not self.training
        if key not in self._routes:
            known = [self.source, *self.pipeline.named(Decoder), *(stage.name for stage in self.stages)]
            for name in key[0]:
                if name not in known:
                    raise PipelineError(f"There is no output `{name}`. {suggest(name, known)}")
            self._routes[key] = Route(self.pipeline, self.stages, self.source, *key)
        return self._routes[key]

    def forward(
        self,
        waveforms: Any,
        lengths: Tensor | Sequence[int] | None = None,
        *,
        outputs: Sequence[str] | None = None,
        given: Mapping[str, Tensor] | None = None,
    ) -> Outputs:
        """Run `[batch, samples]` at `sample_rate`. What lies past a row's length has no effect.

        `given` holds values that take the place of some nodes' own, as an objective may need.
        """
        route = self.route(outputs, gated=not given)
        waveforms = torch.as_tensor(waveforms)
        counts = row_lengths(waveforms, lengths, route.plan.edges[self.source].spec.shape)
        mixed, learning = self.training and self.mixed_precision, self.training and torch.is_grad_enabled()
        captures = self.captures if learning and not given and not waveforms.requires_grad else None
        with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False) if mixed else nullcontext():
            # Batch statistics must span the whole crop, so training takes one step.
            audio = waveforms.to(self._anchor)
            results: Outputs = run_offline(route.plan, audio, counts, self.training, given, captures)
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
        probe = torch.zeros(1, device=device)
        probe.item()
        return graph.to(probe.device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise AudiographError(f"The device `{device}` cannot be used: {str(error).partition('. ')[0]}") from error
