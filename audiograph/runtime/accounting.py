"""What a graph costs, and how long it makes a listener wait."""

import time
from collections import Counter
from fractions import Fraction

import attrs
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from audiograph.graph.duration import Duration, show_seconds
from audiograph.graph.ends import Samples
from audiograph.graph.node import Inputs, Node
from audiograph.graph.span import Span
from audiograph.graph.spec import Spec
from audiograph.runtime.graph import Graph


@attrs.frozen
class Account:
    name: str
    type: str
    inputs: tuple[str, ...]
    spec: Spec | None = None  # None for a decoder or a sink
    look_ahead: Fraction | None = None
    parameters: int = 0
    multiply_adds: float = 0  # a second, live, in matrix products and convolutions
    durations: dict[str, str] = attrs.Factory(dict)  # each option's value in force


def accounts(graph: Graph) -> list[Account]:
    pipeline = graph.pipeline
    plan = graph.route([pipeline.source, *pipeline.named(Node)]).plan
    work: Counter[str] = Counter()
    for stage in plan.stages:
        specs, takes = [plan.edges[name].spec for name in stage.inputs], stage.node.timing.takes
        if stage.node.whole_clip:
            takes *= max(1, int(5 * specs[0].rate / takes))
        ports = tuple(torch.zeros(1, takes, *spec.shape, device=graph.device) for spec in specs)
        state = tuple(part.to(graph.device) for part in stage.node.initial_state(1))
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            stage.node.step(Inputs(ports, Span(0, None, takes, takes, 1, graph.device)), state)
        work[stage.name.partition(".")[0]] += int(counter.get_total_flops() / 2 * specs[0].rate / takes)
    found = []
    for name, part in pipeline.parts.items():
        account = Account(name, part.type, part.inputs)
        if part.instance is not None:
            grid = getattr(part.instance, "input", part.instance.output)
            options = attrs.asdict(part.config, recurse=False)
            durations = {key: _in_force(value, grid) for key, value in options.items() if _has_durations(value)}
            account = attrs.evolve(account, durations=durations)
        if name in plan.edges:
            count = sum(p.numel() for p in part.instance.parameters()) if isinstance(part.instance, Node) else 0
            spec, ahead = plan.edges[name].spec, plan.look_ahead(name)
            account = attrs.evolve(account, spec=spec, look_ahead=ahead, parameters=count, multiply_adds=work[name])
        found.append(account)
    return found


def _has_durations(value: object) -> bool:
    return isinstance(value[0] if isinstance(value, tuple) and value else value, Duration)


def _in_force(value: Duration | tuple[Duration, ...], grid: Spec) -> str:
    if isinstance(value, tuple):
        return ", ".join(_in_force(each, grid) for each in value)
    count = grid.frames(value, least=1 if value.amount else 0)
    return f"{show_seconds(count / grid.rate)} ({count} {'sample' if grid.is_audio else 'frame'}{'s' * (count != 1)})"


def latency(graph: Graph) -> Fraction:
    """The longest that any output frame waits for audio at the graph's own rate, in seconds."""
    plan = graph.route().plan
    return max(plan.latency(name) for name in plan.outputs)


def step_times(graph: Graph, samples: Samples, steps: int = 500) -> tuple[float, float]:
    """The median and the 99th percentile, in seconds, of pushing one block."""
    block = graph.route().plan.block
    seconds = []
    with graph.stream() as stream:
        for chunk in np.resize(samples, (steps, block)):
            start = time.perf_counter()
            stream.push(chunk)
            seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), float(np.percentile(seconds, 99))
