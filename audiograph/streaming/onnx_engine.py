"""Stepping with ONNX Runtime, on a model with the ports of docs/export.md."""

from collections.abc import Collection, Sequence
from typing import Any

import attrs
import numpy as np

from audiograph.core.samples import Samples
from audiograph.streaming.bound import NO_END, BoundStep
from audiograph.streaming.engine import Engine
from audiograph.streaming.step import Step, zeros_for


class OnnxEngine(Engine):
    """Gives the outputs that are `wanted`, or all. With `live_slots`, a step of one block is at its fastest."""

    compiled = True

    def __init__(self, step: Step, live_slots: int | None = None, wanted: Collection[str] | None = None) -> None:
        outputs = {name: each for name, each in step.layout.outputs.items() if wanted is None or name in wanted}
        super().__init__(attrs.evolve(step.layout, outputs=outputs), "compiled for ONNX Runtime")
        self._step, self._slots = step, live_slots
        ports = step.session("masked").get_inputs()
        self._inputs, self._state_ports = [port.name for port in ports], ports[3:]
        numbers = [number or "" for number, name in enumerate(step.layout.outputs) if name in outputs]
        self._scores, self._valid = ([f"{kind}{number}" for number in numbers] for kind in ("scores", "valid"))
        self._next = [f"next_{port.name}" for port in self._state_ports]
        if live_slots:
            names = [*self._scores, *self._next]
            self._bound = BoundStep(step, self.layout, live_slots, self.initial_state(live_slots), names)

    def initial_state(self, batch: int) -> list[Any]:
        return [zeros_for(port, batch) for port in self._state_ports]

    def step(self, samples: Samples, state: list[Any], done: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        steady = min(done) >= self.layout.lead_in
        if steady and samples.shape[:2] == (self._slots, self.layout.block):
            return self._bound.run(samples, state, done)
        session = self._step.session("steady" if steady else "masked")
        return self._run(session, self._scores, samples, state, done, NO_END)

    def finish(self, samples: Samples, state: list[Any], done: int) -> list[Samples]:
        block, count = self.layout.block, len(self._scores)
        padded = np.zeros((1, (len(samples) // block + self.layout.flush) * block, *samples.shape[1:]), np.float32)
        padded[0, : len(samples)] = samples
        session, length = self._step.session("masked"), done * block + len(samples)
        results, _ = self._run(session, [*self._scores, *self._valid], padded, state, [done], length)
        return [values[valid] for values, valid in zip(results[:count], results[count:], strict=True)]

    def _run(
        self, session: Any, names: list[str], samples: Samples, state: list[Any], done: Sequence[int], length: int
    ) -> tuple[list[Any], list[Any]]:
        """The outputs `names`, over as many steps as it takes, and the state after them."""
        blocks = samples.reshape(len(samples), -1, self.layout.block, *samples.shape[2:])
        lengths, most, pieces = np.full(len(samples), length, np.int64), self._step.layout.most_blocks, []
        for first in range(0, blocks.shape[1], most):
            given = (blocks[:, first : first + most], lengths, np.array(done, np.int64) + first, *state)
            results = session.run([*names, *self._next], dict(zip(self._inputs, given, strict=True)))
            pieces.append(results[: len(names)])
            state = results[len(names) :]
        return pieces[0] if len(pieces) == 1 else [np.concatenate(own, 1) for own in zip(*pieces, strict=True)], state
