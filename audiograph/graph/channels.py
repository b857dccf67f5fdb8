"""Running a node that was written for mono audio on each channel, with the same weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import torch
from torch import Tensor

from audiograph.core.errors import OptionError
from audiograph.core.spec import Spec
from audiograph.graph.block import Block, Part, flatten
from audiograph.graph.gate import Gate
from audiograph.graph.node import Inputs, Node, State
from audiograph.graph.span import Count


class EachChannel(Block):
    """Its edges are those of `node` with the channels as a last axis. Labels are repeated, as `Dog#1` and `Dog#2`."""

    def __init__(self, node: Node, ports: int, channels: int) -> None:
        if node.role == "head" or node.output.choices or any(isinstance(part, Gate) for part in node.modules()):
            raise OptionError("input", f"it cannot read {channels} channels. Put a `channel` node before it.")
        super().__init__(node.config, _widened(node.input, channels))
        self.node = node
        vars(self)["limited"] = node.limited
        self._ports = [f"port {number}" for number in range(ports)]
        # The weights stay with `node` alone, so that they are saved once.
        for part in flatten([Part("node", node, tuple(self._ports))]):
            self._parts.append(Part(part.name, ChannelsAsRows(part.node, channels), part.inputs))
        self.output = self._parts[-1].node.output
        if node.output.labels:
            self.add("labelled", Labelled(node.output, channels))

    def files(self) -> Sequence[Path]:
        return self.node.files()

    def makeup(self) -> list[Any]:
        return [type(self), *self.node.makeup()]

    def save_copy(self, folder: Path) -> dict[str, Path]:
        return self.node.save_copy(folder)


class ChannelsAsRows(Node):
    """Steps `node` on a batch that has a row for each channel of each recording."""

    def __init__(self, node: Node, channels: int) -> None:
        super().__init__(node.config, _widened(node.input, channels), timing=node.timing)
        self.node, self.channels, self.output = node, channels, _widened(node.output, channels)
        self.whole_clip, self.eager, self.mixed_precision = node.whole_clip, node.eager, node.mixed_precision

    def length(self, frames: Count) -> Count:
        return self.node.length(frames)

    def cap(self, batch: int) -> int | None:
        return self.node.cap(batch * self.channels)

    def initial_state(self, batch: int) -> State:
        return self._by_recording(self.node.initial_state(batch * self.channels))

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        ports = tuple(port.movedim(-1, 1).flatten(0, 1) for port in inputs.ports)
        span = inputs.span
        clock, length = self._repeated(span.clock), self._repeated(span.length)
        span = attrs.evolve(span, clock=clock, length=length, batch=span.batch * self.channels)
        output, state = self.node.step(Inputs(ports, span), tuple(tensor.flatten(0, 1) for tensor in state))
        return output.unflatten(0, (-1, self.channels)).movedim(1, -1).contiguous(), self._by_recording(state)

    def _by_recording(self, state: State) -> State:
        return tuple(tensor.unflatten(0, (-1, self.channels)) for tensor in state)

    def _repeated(self, count: Any) -> Any:
        return torch.stack([count] * self.channels, 1).flatten() if isinstance(count, Tensor) else count


class Labelled(Node):
    """Gives each channel's scores labels of their own."""

    def __init__(self, scores: Spec, channels: int) -> None:
        labels = tuple(f"{label}#{channel + 1}" for label in scores.labels for channel in range(channels))
        super().__init__(None, _widened(scores, channels), shape=(len(labels),))
        self.output = self.output.with_(labels=labels, unit=scores.unit, floor=scores.floor)

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        return inputs.frames.flatten(2), state


def _widened(spec: Spec, channels: int) -> Spec:
    hertz = tuple(each for each in spec.hertz for _ in range(channels))
    shape = (*spec.shape, channels)
    return spec.with_(shape=shape, channels=channels * spec.is_audio, hertz=hertz, labels=(), exclusive=False)
