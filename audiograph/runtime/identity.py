"""Telling whether two graphs compute the same."""

import hashlib
from collections.abc import Sequence

import attrs

from audiograph.graph.plan import needed_stages
from audiograph.runtime.graph import Graph


def identity(graph: Graph, outputs: Sequence[str]) -> str:
    """Changes with the options, wiring and weights that `outputs` depend on."""
    parts, route = graph.pipeline.parts, graph.route(outputs)
    stages = needed_stages(graph.stages, route.plan.outputs)
    source = attrs.asdict(parts[graph.pipeline.source].config)
    digest = hashlib.sha256(repr((source, [parts[name].config for name in route.decoders])).encode())
    for stage in stages:
        part = parts[stage.name.partition(".")[0]]
        digest.update(repr((stage.name, stage.inputs, part.type, part.config)).encode())
        for tensor in stage.node.state_dict().values():
            digest.update(tensor.numpy(force=True).tobytes())
    return digest.hexdigest()
