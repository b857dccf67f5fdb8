"""The part of a pipeline that some outputs need."""

from collections.abc import Sequence

from audiograph.core.ends import Decoder
from audiograph.graph.block import Wired
from audiograph.graph.gate import behind_gates
from audiograph.graph.plan import Plan, needed_stages
from audiograph.pipeline.build import Pipeline


class Route:
    """A plan for the tensor nodes from `source` on, and the decoders that follow, each with its input's name."""

    def __init__(
        self, pipeline: Pipeline, stages: Sequence[Wired], source: str, outputs: Sequence[str], gated: bool
    ) -> None:
        self.pipeline, self.outputs = pipeline, tuple(outputs)
        parts = pipeline.parts
        self.decoders: dict[str, tuple[Decoder, str]] = {
            name: (parts[name].instance, parts[name].inputs[0]) for name in pipeline.named(Decoder) if name in outputs
        }
        tensors = list(dict.fromkeys(self.decoders[name][1] if name in self.decoders else name for name in outputs))
        stages = needed_stages(stages, tensors, [source])
        with pipeline.places.blame("nodes"):
            stages = behind_gates(stages, tensors) if gated else stages
            self.plan = Plan(source, parts[source].instance.output, stages, tensors)
