"""Connected nodes as one step. This is where masks, delays and joins are handled for every node."""

import math
from collections.abc import Collection, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import attrs
import torch
from torch import Tensor

from audiograph.core.spec import Spec, require_same_grid
from audiograph.graph.bases import Pointwise
from audiograph.graph.block import Part, flatten
from audiograph.graph.converters import Delay, Hold
from audiograph.graph.limits import MOST_STATE_VALUES, MOST_WAIT_SECONDS, require_within
from audiograph.graph.node import Inputs, State
from audiograph.graph.span import Count, Span
from audiograph.graph.steppers import Stepper, step_in_pieces


@attrs.frozen
class Edge:
    spec: Spec
    delay: int  # how many invalid frames lead in


class Plan:
    """The parts that `outputs` need, in order, stepping over whole blocks of `block` samples."""

    def __init__(self, source: str, audio: Spec, wired: Sequence[Part], outputs: Sequence[str]) -> None:
        self.source, self.outputs = source, tuple(outputs)
        self.edges = {source: Edge(audio, 0)}
        self.parts: list[Part] = []
        flat = needed_parts(list(flatten(wired)), outputs, given=[source])
        strides = _strides(flat, self.outputs)
        for part in flat:
            self._add(part, strides[part.name])
        periods = (audio.rate / part.node.input.rate * part.node.timing.takes for part in self.parts)
        self.block = math.lcm(*(period.numerator for period in periods))
        self.per_block = {name: int(self.block * e.spec.rate / audio.rate) for name, e in self.edges.items()}
        self.whole_clip = [part.owner for part in self.parts if part.node.whole_clip]
        require_within(max(map(self.latency, self.edges)), MOST_WAIT_SECONDS, "seconds to give a frame")
        self.state_sizes, held = [], 0
        for part in self.parts:
            state = part.node.initial_state(1)
            self.state_sizes.append(len(state))
            require_within(held := held + sum(tensor.numel() for tensor in state), MOST_STATE_VALUES, "values of state")
        self._last_reader = {name: part.name for part in self.parts for name in part.inputs}

    def _add(self, part: Part, stride: int = 1) -> None:
        if not part.node.any_rate:
            require_same_grid({name: self.edges[name].spec for name in part.inputs})
        timing = part.node.timing
        held = [self._held(name, self.edges[part.inputs[0]].spec.rate) for name in part.inputs]
        # All inputs wait for the latest, and then until the first real frame starts one of the node's blocks.
        delay = -(-max(self.edges[name].delay for name in held) // stride) * stride
        blocks = delay // timing.takes
        inputs = tuple(self._delayed(name, delay) for name in held)
        self.parts.append(Part(part.name, part.node, inputs))
        self.edges[part.name] = Edge(part.node.output, blocks * timing.gives + timing.delay)

    def _held(self, name: str, rate: Fraction) -> str:
        spec, held = self.edges[name].spec, f"{name}.held at {rate}"
        if spec.rate == rate:
            return name
        if held not in self.edges:
            hold = Hold(spec, rate)
            self._add(Part(held, hold, (name,)), hold.timing.takes)
        return held

    def _delayed(self, name: str, delay: int) -> str:
        edge = self.edges[name]
        if edge.delay == delay:
            return name
        later = f"{name}.delay {delay}"
        if later not in self.edges:
            self._add(Part(later, Delay(edge.spec, delay - edge.delay), (name,)))
        return later

    def initial_state(self, batch: int, device: torch.device) -> State:
        return tuple(tensor.to(device) for part in self.parts for tensor in part.node.initial_state(batch))

    def step(
        self,
        samples: Tensor,
        state: State,
        done: Count,
        length: Count | None = None,
        stepper: Stepper = step_in_pieces,
        most: int | None = None,
    ) -> tuple[list[Tensor], State]:
        """Run whole blocks of `samples`, which follow `done` earlier blocks and are zero from sample `length` on.

        The outputs keep their invalid frames. A trace, whose sizes are symbols, gives the `most` samples.
        """
        batch, frames = samples.shape[:2]
        values = {self.source: samples}
        spans = {self.source: Span(done, length, frames, most or frames, batch, samples.device, self.block)}
        after: list[Tensor] = []
        for part, size in zip(self.parts, self.state_sizes, strict=True):
            span = reduce(_shorter, (spans[name] for name in part.inputs))
            spans[part.name] = part.node.output_span(span)
            # What stays within its own invalid frame can do harm only through a gradient.
            harmless = isinstance(part.node, Pointwise | Delay) and not torch.is_grad_enabled()
            as_is = harmless or part.node.clears_itself
            ports = tuple(values[i] if as_is or i == self.source else span.clear(values[i]) for i in part.inputs)
            for name in part.inputs:
                if self._last_reader[name] == part.name and name not in self.outputs:
                    values.pop(name, None)
            values[part.name], own = stepper(part, Inputs(ports, span), state[len(after) : len(after) + size])
            after += own
        return [values[name] for name in self.outputs], tuple(after)

    def lengths[N: Count](self, samples: N) -> list[N]:
        """How many frames each output has for a recording of `samples`."""
        counts: dict[str, Any] = {self.source: samples}
        for part in self.parts:
            counts[part.name] = part.node.length(reduce(_least, (counts[name] for name in part.inputs)))
        return [counts[name] for name in self.outputs]

    def blocks(self, samples: int) -> int:
        """How many blocks bring out the last frame of every output."""
        ends = zip(self.outputs, self.lengths(samples), strict=True)
        return max(1, *(-(-(count + self.edges[name].delay) // self.per_block[name]) for name, count in ends))

    def look_ahead(self, name: str) -> Fraction:
        """A frame of `name` depends on no audio that is more than this many seconds after its own time."""
        edge, audio = self.edges[name], self.edges[self.source].spec
        together = any(part.node.timing.together for part in needed_parts(self.parts, [name]))
        return (edge.delay + (self.per_block[name] if together else 1)) / edge.spec.rate - 1 / audio.rate

    def latency(self, name: str) -> Fraction:
        """The longest that a live frame of `name` waits for audio, the filling of a block included."""
        return (self.edges[name].delay + self.per_block[name]) / self.edges[name].spec.rate


def needed_parts(parts: Sequence[Part], outputs: Sequence[str], given: Collection[str] = ()) -> list[Part]:
    """Those that must run to give `outputs`, when the edges `given` are there already."""
    needed = set(outputs)
    for part in reversed(parts):  # each comes after those that it reads
        if part.name in needed and part.name not in given:
            needed.update(part.inputs)
    return [part for part in parts if part.name in needed and part.name not in given]


def _strides(parts: Sequence[Part], outputs: Sequence[str]) -> dict[str, int]:
    """What each part's incoming delay must be a multiple of.

    A chain of strided nodes pads once, at its head, for all of them: the same wait in one small buffer.
    """
    strides: dict[str, int] = {}
    for part in reversed(parts):
        timing = part.node.timing
        readers = [other for other in parts if part.name in other.inputs]
        passes = len(readers) == 1 and part.name not in outputs and timing.gives == 1 and not timing.delay
        # A decision may be read at another rate.
        passes = passes and not part.node.output.choices and readers[0].node.input.rate == part.node.output.rate
        strides[part.name] = timing.takes * (strides[readers[0].name] if passes else 1)
    return strides


def _shorter(a: Span, b: Span) -> Span:
    if a.length is None or b.length is None or a.length is b.length:
        return a
    return attrs.evolve(a, length=_least(a.length, b.length))


def _least(a: Any, b: Any) -> Any:
    return min(a, b) if isinstance(a, int) else a.clamp(max=b)
