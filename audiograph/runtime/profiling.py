"""Time and memory for each node. A compiled step has no nodes, so a profiled graph runs in PyTorch."""

import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import attrs
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from audiograph.core.options import owner_of
from audiograph.graph.node import Inputs, State
from audiograph.runtime.graph import Graph


@attrs.define
class Cost:
    seconds: float = 0.0
    steps: int = 0
    peak_bytes: int = 0  # of the tensors that one step made and held at once


@attrs.define
class Profile:
    nodes: dict[str, Cost]
    seconds: float = 0.0


class _Tensors(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.held = self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not any(each.alias_info for each in func._schema.returns):  # views and in-place results hold nothing new
            for tensor in result if isinstance(result, tuple) else [result]:
                if isinstance(tensor, torch.Tensor):
                    self._add(tensor.untyped_storage().nbytes())
                    weakref.finalize(tensor.untyped_storage(), self._add, -tensor.untyped_storage().nbytes())
        return result

    def _add(self, size: int) -> None:
        self.held += size
        self.peak = max(self.peak, self.held)


@contextmanager
def profiling(graph: Graph) -> Iterator[Profile]:
    profile = Profile({part.owner: Cost() for part in graph.parts})
    largest: dict[str, int] = {}

    def timed(name: str, step: Any, inputs: Inputs, state: State) -> Any:
        cost, size, began = profile.nodes[owner_of(name)], inputs.frames.numel(), time.perf_counter()
        if size > largest.get(name, 0):  # steps are pure, so memory is measured in one more, off the clock
            largest[name] = size
            with _Tensors() as tensors:
                step(inputs, state)
            cost.peak_bytes = max(cost.peak_bytes, tensors.peak)
            profile.seconds -= time.perf_counter() - began
            began = time.perf_counter()
        result = step(inputs, state)
        if result[0].is_cuda:
            torch.cuda.synchronize()
        cost.seconds += time.perf_counter() - began
        cost.steps += "." not in name
        return result

    for part in graph.parts:
        vars(part.node).update(step=partial(timed, part.name, part.node.step), eager=part.node.eager or "profiling")
    profile.seconds -= time.perf_counter()
    try:
        yield profile
    finally:
        profile.seconds += time.perf_counter()
        for part in graph.parts:
            del vars(part.node)["step"], vars(part.node)["eager"]
