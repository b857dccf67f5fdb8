"""A compiled graph, split at its gates. That makes a push quicker than the ONNX loop of an exported file does."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from audiograph.core.samples import Samples
from audiograph.graph.gate import Gated, inner_plans
from audiograph.graph.node import Inputs, State
from audiograph.graph.plan import Plan
from audiograph.graph.span import Span
from audiograph.runtime.engine import TorchEngine
from audiograph.streaming.engine import Engine


class GatedEngine(TorchEngine):
    """One engine runs up to the gates for every slot. Each gate's own runs only for the slots that it keeps.

    A stream ends in PyTorch, on the same state.
    """

    compiled = True

    def __init__(self, plan: Plan, make: Callable[[Plan], Engine]) -> None:
        super().__init__(plan, torch.device("cpu"), "compiled for ONNX Runtime, split at the gate")
        self._gates = [(p, p.node, make(p.node.inner)) for p in plan.parts if isinstance(p.node, Gated)]
        inner = [part.name for part, _, _ in self._gates]
        front = copy.copy(plan)
        front.parts = [part for part in plan.parts if part.name not in inner]
        # The plan's order holds: a gate's delays, which are no gates, keep their state's place.
        sizes = dict(zip((part.name for part in plan.parts), plan.state_sizes, strict=True))
        owners = [name for name, size in sizes.items() for _ in range(size)]
        self._places = {name: [n for n, owner in enumerate(owners) if owner == name] for name in inner}
        self._front_places = [n for n, owner in enumerate(owners) if owner not in inner]
        front.state_sizes = [sizes[part.name] for part in front.parts]
        read = [name for part, _, _ in self._gates for name in part.inputs]
        front.outputs = tuple(dict.fromkeys([*(name for name in plan.outputs if name not in inner), *read]))
        self._front = make(front)

    def initial_state(self, batch: int) -> list[Any]:
        return [tensor.numpy() for tensor in super().initial_state(batch)]

    def step(self, samples: Samples, state: list[Any], done: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        state = list(state)
        outputs = _step_places(self._front, samples, state, self._front_places, done)
        values = dict(zip(self._front.layout.outputs, outputs, strict=True))
        for part, node, engine in self._gates:
            (frames, flags), places = (values[name] for name in part.inputs), self._places[part.name]
            stride, lead = self.plan.per_block[part.inputs[1]], self.plan.edges[part.inputs[1]].delay
            keep = flags.reshape(len(flags), -1, node.timing.takes).max(2) > 0
            held, kept = state[places[0]], state[places[1]]
            # When all rows and blocks agree, as in one stream's single step, nothing needs gathering.
            if not keep.any():
                output = held.repeat(keep.shape[1] * node.timing.gives, 1)
                if not node.holds:
                    kept[:] = 0
            elif keep.all() and min(done) * stride >= lead and (node.holds or kept.all()):
                (output,) = _step_places(engine, frames, state, places[2:], kept.tolist())
                kept += keep.shape[1]
                if node.holds:
                    held[:] = output[:, -1:]
            else:
                size = frames.shape[1]
                span = Span(torch.tensor(done), None, size, size, len(frames), self.device, stride, lead)
                inputs = Inputs((torch.from_numpy(frames), span.clear(torch.from_numpy(flags))), span)
                own = tuple(torch.from_numpy(state[n]) for n in places)
                output = node.advance(inputs, own, partial(_inner_step, engine)).numpy()
            values[part.name] = output
        return [values[name] for name in self.plan.outputs], state


def splits_at_gates(plan: Plan) -> bool:
    """Whether it has gates, and nothing reads what comes from behind them."""
    gated = inner_plans(plan)
    return bool(gated) and not any(name in gated for part in plan.parts for name in part.inputs)


def _step_places(
    engine: Engine, frames: Samples, state: list[Any], places: list[int], done: Sequence[int]
) -> list[Samples]:
    """Steps an engine on its own `places` of the state, and replaces those."""
    outputs, after = engine.step(frames, [state[n] for n in places], done)
    for n, tensor in zip(places, after, strict=True):
        state[n] = tensor
    return outputs


def _inner_step(engine: Engine, frames: Tensor, state: State, done: Any, _: object) -> tuple[list[Tensor], State]:
    outputs, after = engine.step(frames.numpy(), [tensor.numpy() for tensor in state], done.tolist())
    # Copies, since the engine's own arrays may overlap those that they are written to.
    return [torch.from_numpy(output) for output in outputs], tuple(map(torch.tensor, after))
