"""The part of a pipeline that some outputs need."""

from collections.abc import Sequence

from audiograph.graph.block import Wired
from audiograph.graph.ends import Decoder
from audiograph.graph.plan import Plan
from audiograph.pipeline.build import Pipeline


class Route:
    """A plan for the tensor nodes, and the decoders that follow it, each with the name of its input."""

    def __init__(self, pipeline: Pipeline, wired: Sequence[Wired], outputs: Sequence[str]) -> None:
        self.pipeline, self.outputs = pipeline, tuple(outputs)
        parts = pipeline.parts
        self.decoders: dict[str, tuple[Decoder, str]] = {
            name: (parts[name].instance, parts[name].inputs[0]) for name in pipeline.named(Decoder) if name in outputs
        }
        tensors = dict.fromkeys(self.decoders[name][1] if name in self.decoders else name for name in outputs)
        self.plan = Plan(pipeline.source, parts[pipeline.source].instance.output, wired, list(tensors))
