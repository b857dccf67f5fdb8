"""Stepping with ONNX Runtime, on a model with the ports of docs/export.md."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from audiograph.core.ends import Samples
from audiograph.streaming.engine import Engine, Layout

_NO_END = 2**60  # the `length` of a stream that goes on
_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


class OnnxEngine(Engine):
    """`model` can take any step. `steady` is the same without its masks, for the steps between a stream's edges."""

    compiled = True

    def __init__(self, layout: Layout, slots: int, model: bytes, steady: bytes | None = None) -> None:
        super().__init__(layout, "compiled for ONNX Runtime")
        self._slots, self._masked = slots, open_session(model)
        self._steady = open_session(steady) if steady else self._masked
        ports = self._steady.get_inputs()
        sizes = {name: size for port in ports for name, size in zip(port.shape, (slots, 1), strict=False)}
        # With its sizes known, ONNX Runtime folds away the arithmetic on shapes.
        self._one_block = open_session(steady or model, {n: size for n, size in sizes.items() if isinstance(n, str)})
        self._names, self._state_ports = [port.name for port in ports], ports[3:]
        self._sides = self.initial_state(slots), self.initial_state(slots)
        self._bound = _Bound(self._one_block, layout, slots, self._sides)

    def initial_state(self, batch: int) -> list[Any]:
        ports = self._state_ports
        return [np.zeros([batch, *port.shape[1:]], _TYPES.get(port.type) or port.type[7:-1]) for port in ports]

    def step(self, samples: Samples, state: list[Any], done: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        steady = min(done) >= self.layout.lead_in
        if not steady or samples.shape[:2] != (self._slots, self.layout.block):
            results, state = self._run(self._steady if steady else self._masked, samples, state, done, _NO_END)
            return results[: len(self.layout.outputs)], state
        side = bool(state) and state[0] is self._sides[1][0]
        if state and state[0] is not self._sides[side][0]:
            for target, part in zip(self._sides[side], state, strict=True):
                target[...] = part
        return self._bound.run(samples, done, side), self._sides[not side]

    def finish(self, samples: Samples, state: list[Any], done: int) -> list[Samples]:
        block, count = self.layout.block, len(self.layout.outputs)
        padded = np.zeros((1, (len(samples) // block + self.layout.flush) * block, *samples.shape[1:]), np.float32)
        padded[0, : len(samples)] = samples
        results, _ = self._run(self._masked, padded, state, [done], done * block + len(samples))
        return [values[valid] for values, valid in zip(results[:count], results[count:], strict=True)]

    def _run(
        self, session: Any, samples: Samples, state: list[Any], done: Sequence[int], length: int
    ) -> tuple[list[Any], list[Any]]:
        """The ports before the state, over as many steps as it takes, and the state after them."""
        blocks = samples.reshape(len(samples), -1, self.layout.block, *samples.shape[2:])
        lengths, most, pieces = np.full(len(samples), length, np.int64), self.layout.most_blocks, []
        for first in range(0, blocks.shape[1], most):
            given = (blocks[:, first : first + most], lengths, np.array(done, np.int64) + first, *state)
            results = session.run(None, dict(zip(self._names, given, strict=True)))
            counter = len(results) - len(state) - 1  # `next_state0`, which is `done` again
            pieces.append(results[:counter])
            state = results[counter + 1 :]
        return pieces[0] if len(pieces) == 1 else [np.concatenate(own, 1) for own in zip(*pieces, strict=True)], state


class _Bound:
    """A step of one block for all slots, bound to its buffers once. The state goes back and forth between `sides`."""

    def __init__(self, session: Any, layout: Layout, slots: int, sides: Sequence[list[Any]]) -> None:
        self._session = session
        self._samples = np.zeros((slots, layout.block, *layout.input.shape), np.float32)
        self._length, self._done = np.full(slots, _NO_END, np.int64), np.zeros(slots, np.int64)
        self._outputs = [np.zeros((slots, o.per_block, *o.spec.shape), np.float32) for o in layout.outputs.values()]
        self._bindings = [session.io_binding(), session.io_binding()]
        ports = session.get_outputs()
        ports = [*ports[: len(self._outputs)], *ports[len(ports) - len(sides[0]) :]]
        for binding, before, after in zip(self._bindings, sides, reversed(sides), strict=True):
            inputs: list[Any] = [self._samples[:, None], self._length, self._done, *before]
            for port, array in zip(session.get_inputs(), inputs, strict=True):
                binding.bind_input(port.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
            for port, array in zip(ports, [*self._outputs, *after], strict=True):
                binding.bind_output(port.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def run(self, samples: Samples, done: Sequence[int], side: int) -> list[Samples]:
        self._samples[...] = samples
        for row, count in enumerate(done):
            self._done[row] = count
        self._session.run_with_iobinding(self._bindings[side])
        return [output.copy() for output in self._outputs]


def open_session(model: bytes, sizes: dict[str, int] | None = None) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a step is too short to share, and idle threads would spin
    options.log_severity_level = 4
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    # That fusion wraps each product in two reshapes, which cost more than it saves.
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
    )
