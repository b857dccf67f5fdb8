"""Skipping work: the nodes behind a gate run on the blocks that it keeps, and hold their output between."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from audiograph.core.errors import PipelineError
from audiograph.graph.bases import Pointwise
from audiograph.graph.block import Wired
from audiograph.graph.node import Inputs, Node, State, Timing
from audiograph.graph.plan import Plan
from audiograph.graph.span import Count

Step = Callable[[Tensor, State, Count, Count | None], tuple[Sequence[Tensor], State]]


class Gate(Pointwise):
    """The last part of a gate's block. Its ports are the frames, and one value a frame: above 0 keeps the frame."""

    def compute(self, frames: Tensor, keep: Tensor) -> Tensor:
        return frames


class Gated(Node):
    """One output of the nodes behind a gate. They form a plan of their own, whose clock counts kept blocks."""

    def __init__(self, inner: Plan) -> None:
        (name,) = inner.outputs
        super().__init__(None, inner.edges[inner.source].spec, timing=Timing(inner.block, inner.per_block[name]))
        self.inner, self.output = inner, inner.edges[name].spec

    def initial_state(self, batch: int) -> State:
        held, done = torch.zeros(batch, 1, *self.output.shape), torch.zeros(batch, dtype=torch.int64)
        return held, done, *self.inner.initial_state(batch, torch.device("cpu"))

    def length(self, frames: Count) -> Count:
        return self.inner.lengths(frames)[0]

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        after = tuple(part.clone() for part in state)
        return self.advance(inputs, after, self.inner.step), after

    def advance(self, inputs: Inputs, state: State, step: Step) -> Tensor:
        """Changes `state` in place, and only in the rows that keep a block."""
        (frames, flags), (held, done, *inner), span = inputs.ports, state, inputs.span
        takes, gives = self.timing.takes, self.timing.gives
        keep = flags.reshape(span.batch, -1, takes).amax(2) > 0
        counts = keep.sum(1).tolist()
        output = held.repeat_interleave(keep.shape[1] * gives, 1)
        for count in set(counts) - {0}:  # rows that keep as many blocks step together
            rows = torch.tensor([row for row, own in enumerate(counts) if own == count], device=keep.device)
            kept, first = keep[rows], done[rows]
            blocks = frames.unflatten(1, (-1, takes))[rows][kept].view(len(rows), -1, *self.input.shape)
            length = None
            if span.length is not None:
                length = first * takes + (span.valid[rows].unflatten(1, (-1, takes)).sum(2) * kept).sum(1)
            (new,), after = step(blocks, tuple(part[rows] for part in inner), first, length)
            for part, own in zip(inner, after, strict=True):
                part[rows] = own
            if count < keep.shape[1]:
                latest = kept.cumsum(1)[:, :, None] * gives
                index = latest - kept[:, :, None] * torch.arange(gives - 1, -1, -1, device=keep.device)
                new = torch.cat([held[rows], new], 1)[torch.arange(len(rows))[:, None], index.flatten(1)]
            output[rows], held[rows], done[rows] = new, new[:, -1:], first + count
        return output


def behind_gates(stages: Sequence[Wired], outputs: Sequence[str]) -> list[Wired]:
    """Replace the stages behind each gate by a `Gated` stage for each of their outputs. Those come last."""
    gates = {stage.name: stage for stage in stages if isinstance(stage.node, Gate)}
    behind: dict[str, str] = {}
    for stage in stages:
        feeders = {name if name in gates else behind.get(name) for name in stage.inputs}
        if gate := min(filter(None, feeders), default=None):
            node = stage.owner
            if len(feeders) > 1 or stage.name in gates:
                raise PipelineError(f"`{node}` is behind the gate `{gate}`, so it can read only what passed that gate.")
            if stage.node.timing.delay or stage.node.whole_clip:
                raise PipelineError(f"`{node}` looks ahead, so it must come before the gate `{gate}`.")
            behind[stage.name] = gate
    gated = []
    for name in filter(behind.__contains__, outputs):
        gate_stage = gates[behind[name]]
        own = [stage for stage in stages if behind.get(stage.name) == gate_stage.name]
        inner = Plan(gate_stage.name, gate_stage.node.output, own, [name])
        gated.append(Wired(name, Gated(inner), gate_stage.inputs))
    return [*(stage for stage in stages if stage.name not in behind), *gated]


def eager_reason(plan: Plan) -> str:
    """What a node of the plan says against compiling it."""
    for stage in plan.stages:
        if isinstance(stage.node, Gated) and (reason := eager_reason(stage.node.inner)):
            return reason
        if stage.node.eager:
            return f"`{stage.owner}`: {stage.node.eager}"
    return ""
