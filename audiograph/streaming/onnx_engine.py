"""Stepping an exported plan with ONNX Runtime."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from audiograph.core.ends import Samples
from audiograph.graph.plan import Plan
from audiograph.runtime.engine import Engine

_MOST_SECONDS = 0.32  # longer steps are as fast in PyTorch


def most_blocks(plan: Plan) -> int:
    return max(8, int(_MOST_SECONDS * plan.edges[plan.source].spec.rate / plan.block))


class OnnxEngine(Engine):
    """Keeps its state in numpy arrays. Long pushes and the flush run in PyTorch on the same state."""

    compiled = True

    def __init__(self, plan: Plan, model: bytes, slots: int) -> None:
        super().__init__(plan, torch.device("cpu"), "compiled for ONNX Runtime")
        self._slots, self._most = slots, most_blocks(plan)
        self._any_size = open_session(model, {})
        sizes = {
            name: size
            for given in self._any_size.get_inputs()
            for name, size in zip(given.shape, (slots, 1), strict=False)
            if isinstance(name, str)
        }
        # With its sizes known, ONNX Runtime folds away the arithmetic on shapes.
        self._one_block = open_session(model, sizes)
        self._names = [given.name for given in self._any_size.get_inputs()]
        self._sides = self.initial_state(slots), self.initial_state(slots)
        self._bound: dict[int, _Bound] = {}

    def initial_state(self, batch: int) -> list[Any]:
        return [np.ascontiguousarray(part.numpy(force=True)) for part in super().initial_state(batch)]

    def step(self, samples: Samples, state: list[Any], done: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        blocks = samples.shape[1] // self.plan.block
        if blocks > self._most:
            outputs, after = super().step(samples, state, done)
            return outputs, [part.numpy() for part in after]
        if len(samples) != self._slots:
            given = (samples.reshape(len(samples), blocks, -1, *samples.shape[2:]), np.array(done, np.int64), *state)
            results = self._any_size.run(None, dict(zip(self._names, given, strict=True)))
            return results[: len(self.plan.outputs)], results[len(self.plan.outputs) :]
        side = bool(state) and state[0] is self._sides[1][0]
        if state and state[0] is not self._sides[side][0]:
            for target, part in zip(self._sides[side], state, strict=True):
                target[...] = part
        if blocks not in self._bound:
            session = self._one_block if blocks == 1 else self._any_size
            self._bound[blocks] = _Bound(session, self.plan, (self._slots, blocks), self._sides)
        return self._bound[blocks].run(samples, done, side), self._sides[not side]


class _Bound:
    """A step of all slots, bound to its buffers once. The state goes back and forth between two `sides`."""

    def __init__(self, session: Any, plan: Plan, size: tuple[int, int], sides: Sequence[list[Any]]) -> None:
        batch, blocks = size
        self._session = session
        shape = plan.edges[plan.source].spec.shape
        self._samples = np.zeros((batch, blocks * plan.block, *shape), np.float32)
        self._done = np.zeros(batch, np.int64)
        shapes = [(batch, blocks * plan.per_block[name], *plan.edges[name].spec.shape) for name in plan.outputs]
        self._outputs = [np.zeros(shape, np.float32) for shape in shapes]
        self._bindings = [session.io_binding(), session.io_binding()]
        for binding, before, after in zip(self._bindings, sides, reversed(sides), strict=True):
            inputs: tuple[Any, ...] = (self._samples.reshape(batch, blocks, -1, *shape), self._done, *before)
            for bind, ports, arrays in (
                (binding.bind_input, session.get_inputs(), inputs),
                (binding.bind_output, session.get_outputs(), (*self._outputs, *after)),
            ):
                for port, array in zip(ports, arrays, strict=True):
                    bind(port.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def run(self, samples: Samples, done: Sequence[int], side: int) -> list[Samples]:
        self._samples[...] = samples
        for row, count in enumerate(done):
            self._done[row] = count
        self._session.run_with_iobinding(self._bindings[side])
        return [output.copy() for output in self._outputs]


def open_session(model: bytes, sizes: dict[str, int]) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a step is too short to share, and idle threads would spin
    options.log_severity_level = 4
    for name, size in sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    # That fusion wraps each product in two reshapes, which cost more than it saves.
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
    )
