"""The usual live step, of one block for all slots, bound to its buffers once."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from audiograph.core.samples import Samples
from audiograph.streaming.engine import Layout
from audiograph.streaming.step import Step

NO_END = 2**60  # the `length` of a stream that goes on
_GROUP_BYTES, _FEWEST_ROWS = 2**21, 8  # the state and the slots of one group
_SLIDES = 16  # steps, after which a memory that slides is copied back to the start of its buffer


class BoundStep:
    """Gives the outputs `names`, of which the last are the next `state`. Each turn has its own places for that state.

    Many slots step in groups, each small enough for the CPU's cache, and large enough to be worth reading the weights.
    """

    def __init__(self, step: Step, layout: Layout, slots: int, state: list[Any], names: list[str]) -> None:
        count = max(1, min(slots // _FEWEST_ROWS, math.ceil(sum(part.nbytes for part in state) / _GROUP_BYTES)))
        groups = [slice(slots * number // count, slots * (number + 1) // count) for number in range(count)]
        self._session = step.session("sliding", slots if count == 1 else None)
        self._samples = np.zeros((slots, layout.block, *layout.input.shape), np.float32)
        self._length, self._done = np.full(slots, NO_END, np.int64), np.zeros(slots, np.int64)
        self._outputs = [np.zeros((slots, o.per_block, *o.spec.shape), np.float32) for o in layout.outputs.values()]
        parts = [
            (part, (slots, *port.shape[1:])) for part, port in zip(state, self._session.get_inputs()[3:], strict=True)
        ]
        turns = 2 if all(part.shape == shape for part, shape in parts) else _SLIDES
        places = [
            _in_turns(part, turns) if part.shape == shape else _sliding(part, shape, turns) for part, shape in parts
        ]
        self._states = [[states[turn] for states, _ in places] for turn in range(turns + 1)]
        self._bindings = [
            [self._bind(rows, [ports[turn] for _, ports in places], names) for rows in groups] for turn in range(turns)
        ]
        self._turn = 0

    def _bind(self, rows: slice, ports: list[tuple[Any, Any]], names: list[str]) -> Any:
        binding = self._session.io_binding()
        inputs: list[Any] = [self._samples[:, None], self._length, self._done, *(read for read, _ in ports)]
        for port, array in zip(self._session.get_inputs(), inputs, strict=True):
            binding.bind_input(port.name, "cpu", 0, array.dtype, array[rows].shape, array[rows].ctypes.data)
        for name, array in zip(names, [*self._outputs, *(written for _, written in ports)], strict=True):
            binding.bind_output(name, "cpu", 0, array.dtype, array[rows].shape, array[rows].ctypes.data)
        return binding

    def run(self, samples: Samples, state: list[Any], done: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        """The state that it returns lasts until the next call."""
        turn, self._turn = self._turn, (self._turn + 1) % len(self._bindings)
        if state is not self._states[turn]:
            for target, part in zip(self._states[turn], state, strict=True):
                if part is not target:
                    target[...] = part
        self._samples[...] = samples
        for row, count in enumerate(done):
            self._done[row] = count
        for binding in self._bindings[turn]:
            self._session.run_with_iobinding(binding)
        return [output.copy() for output in self._outputs], self._states[turn + 1]


type _Places = tuple[list[Any], list[tuple[Any, Any]]]
"""Where a part of the state lies before each turn and after the last; and what each turn reads and writes."""


def _in_turns(part: Any, turns: int) -> _Places:
    sides = [part, np.zeros_like(part)] * (turns // 2) + [part]
    return sides, list(itertools.pairwise(sides))


def _sliding(part: Any, shape: tuple[int, ...], turns: int) -> _Places:
    """For a memory that the model takes in a `shape` with room for the new frames, as in `onnx/sliding.py`.

    Each turn starts as many frames later in one flat buffer. That drops the oldest frames of every row and head at
    once, and they become the room of the row before.
    """
    axis = next(axis for axis, size in enumerate(shape) if size != part.shape[axis])
    size, stride = math.prod(shape), (shape[axis] - part.shape[axis]) * math.prod(shape[axis + 1 :])
    flat = np.zeros(size + turns * stride, part.dtype)
    roomy = [flat[turn * stride :][:size].reshape(shape) for turn in range(turns + 1)]
    return [each[tuple(map(slice, part.shape))] for each in roomy], [(each, each) for each in roomy[:-1]]
