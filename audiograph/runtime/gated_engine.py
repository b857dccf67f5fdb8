"""A compiled graph, split at its gates."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from audiograph.graph.ends import Samples
from audiograph.graph.gate import Gated
from audiograph.graph.node import Inputs, State
from audiograph.graph.plan import Plan
from audiograph.graph.span import Span
from audiograph.runtime.engine import Engine


class GatedEngine(Engine):
    """One engine runs up to the gates for every slot. Each gate's own runs only for the slots that it keeps."""

    compiled = True

    def __init__(self, plan: Plan, make: Callable[[Plan], Engine]) -> None:
        super().__init__(plan, torch.device("cpu"), "compiled for ONNX Runtime, split at the gate")
        self._gates = [(s, s.node, make(s.node.inner)) for s in plan.stages if isinstance(s.node, Gated)]
        inner = [stage.name for stage, _, _ in self._gates]
        front = copy.copy(plan)
        front.stages = [stage for stage in plan.stages if stage.name not in inner]
        # The plan's order holds: a gate's delays, which are no gates, keep their state's place.
        sizes = dict(zip((stage.name for stage in plan.stages), plan.state_sizes, strict=True))
        owners = [name for name, size in sizes.items() for _ in range(size)]
        self._parts = {name: [n for n, owner in enumerate(owners) if owner == name] for name in inner}
        self._front_parts = [n for n, owner in enumerate(owners) if owner not in inner]
        front.state_sizes = [sizes[stage.name] for stage in front.stages]
        read = [name for stage, _, _ in self._gates for name in stage.inputs]
        front.outputs = tuple(dict.fromkeys([*(name for name in plan.outputs if name not in inner), *read]))
        self._front = make(front)
        self._front_state: list[Any] = []

    def initial_state(self, batch: int) -> list[Any]:
        return [part.numpy() for part in super().initial_state(batch)]

    def step(self, samples: Samples, state: list[Any], done: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        own = [state[n] for n in self._front_parts]
        if len(own) == len(self._front_state) and all(a is b for a, b in zip(own, self._front_state, strict=True)):
            own = self._front_state  # the engine knows its own list, and then copies nothing
        outputs, self._front_state = self._front.step(samples, own, done)
        state = list(state)
        for n, part in zip(self._front_parts, self._front_state, strict=True):
            state[n] = part
        values = dict(zip(self._front.plan.outputs, outputs, strict=True))
        for stage, node, engine in self._gates:
            frames, flags = (values[name] for name in stage.inputs)
            parts = [state[n] for n in self._parts[stage.name]]
            if flags.any():
                stride, lead = self.plan.per_block[stage.inputs[1]], self.plan.edges[stage.inputs[1]].delay
                clock = done[0] if len(done) == 1 else torch.tensor(done)
                span = Span(clock, None, frames.shape[1], frames.shape[1], len(frames), self.device, stride, lead)
                inputs = Inputs((torch.from_numpy(frames), span.clear(torch.from_numpy(flags))), span)
                output = node.advance(inputs, tuple(map(torch.from_numpy, parts)), partial(_inner_step, engine))
                values[stage.name] = output.numpy()
            else:
                values[stage.name] = parts[0].repeat(frames.shape[1] // node.timing.takes * node.timing.gives, 1)
        return [values[name] for name in self.plan.outputs], state


def _inner_step(engine: Engine, frames: Tensor, state: State, done: Any, _: object) -> tuple[list[Tensor], State]:
    outputs, after = engine.step(frames.numpy(), [part.numpy() for part in state], done.tolist())
    return [torch.from_numpy(output) for output in outputs], tuple(map(torch.from_numpy, after))
