"""Live streams as the rows of one batch. One stream is one slot, and a file is a stream with large chunks."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch

from audiograph.core.ends import Samples
from audiograph.core.errors import AudiographError
from audiograph.core.results import Events, Frames, Outputs
from audiograph.core.samples import all_good, silence_bad
from audiograph.onnx.compiled import live_engine
from audiograph.runtime.engine import Engine
from audiograph.runtime.offline import STEP_SAMPLES
from audiograph.runtime.route import Route

_NO_SAMPLES = np.zeros(0, np.float32)


class Slot:
    """One stream's progress. Its tensors are a row of the shared state."""

    def __init__(self, route: Route) -> None:
        self.waiting = _NO_SAMPLES  # less than a block, between pushes
        self.done = 0  # samples stepped
        self.given = [0] * len(route.plan.outputs)  # frames handed out
        self.fresh: list[list[Samples]] = [[] for _ in route.plan.outputs]  # frames not handed out yet
        self.decodings = {name: decoder.start() for name, (decoder, _) in route.decoders.items()}
        self.end: float | None = None


class Streams:
    """Independent streams. Each call returns the new results, as a batch with a row for every slot."""

    def __init__(self, route: Route, slots: int, device: torch.device, compiled: bool) -> None:
        self.route, self.plan = route, route.plan
        if slots < 1:
            raise AudiographError(f"The number of streams must be at least 1, not {slots}.")
        for name in self.plan.whole_clip:
            key = ("nodes", name.partition(".")[0])
            raise route.pipeline.places.error(key, "it needs the whole clip, so this graph cannot stream.")
        self.engine = live_engine(route, device, slots) if compiled else Engine(self.plan, device)
        self.sample_rate = self.plan.edges[self.plan.source].spec.sample_rate
        self.state = self.engine.initial_state(slots)
        self.slots = [Slot(route) for _ in range(slots)]
        self._edges = [(self.plan.edges[name], self.plan.per_block[name]) for name in self.plan.outputs]
        self._none = [np.zeros((0, *edge.spec.shape), np.float32) for edge, _ in self._edges]
        self._decoded = [(name, self.plan.outputs.index(feeder)) for name, (_, feeder) in route.decoders.items()]
        self._lead_in = self.plan.block * max(-(-edge.delay // per_block) for edge, per_block in self._edges)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for slot in range(len(self.slots)):
            self.reset(slot)

    def push(self, chunks: Sequence[Any] | Mapping[int, Any] | Samples) -> Outputs:
        """Take a 1-D chunk of any length for each slot, or `{slot: chunk}`. A slot with none pauses."""
        if type(chunks) is np.ndarray and self._needs_no_buffer(chunks):
            blocks, done = chunks.shape[1] // self.plan.block, []
            for slot in self.slots:
                done.append(slot.done // self.plan.block)
                slot.done += chunks.shape[1]
            values, self.state = self.engine.step(chunks.copy(), self.state, done)
            return self._handed_out(values, [[blocks * per_block] * len(done) for _, per_block in self._edges])
        if not isinstance(chunks, Mapping):
            if len(chunks) != len(self.slots):
                raise AudiographError(f"Expected a chunk or None for each of {len(self.slots)} slots.")
            chunks = dict(enumerate(chunks))
        # All are checked first, so that a refused push changes nothing.
        checked = [self._checked(row, chunk) for row, chunk in chunks.items() if chunk is not None]
        for slot, samples in checked:
            slot.waiting = np.concatenate([slot.waiting, samples]) if len(slot.waiting) else samples.copy()
        block = self.plan.block
        rows = sorted(chunks)
        while rows := [row for row in rows if len(self.slots[row].waiting) >= block]:
            self._step(rows)
        return self._results()

    def finish(self, slot: int | None = None, last: Any = _NO_SAMPLES) -> Outputs:
        """End one stream, or all, after a `last` chunk, and return the rest. The slot is then ready anew."""
        rows = range(len(self.slots)) if slot is None else [slot]
        for row in rows:
            self._flush(row, last)
        results = self._results()
        for row in rows:
            self.reset(row)
        return results

    def reset(self, slot: int) -> None:
        """Drop a stream without its last results, and start the slot anew at time 0."""
        self._slot(slot)
        self.slots[slot] = Slot(self.route)
        for part, fresh in zip(self.state, self.engine.initial_state(1), strict=True):
            part[slot] = fresh[0]

    def _needs_no_buffer(self, chunks: Samples) -> bool:
        """The usual live push: whole blocks of good samples for every slot, with no frames left to lead in."""
        if chunks.ndim != 2 or len(chunks) != len(self.slots) or chunks.dtype != np.float32:
            return False
        for slot in self.slots:
            if len(slot.waiting) or slot.done < self._lead_in:
                return False
        return 0 < chunks.size <= STEP_SAMPLES and not chunks.shape[1] % self.plan.block and all_good(chunks)

    def _slot(self, row: int) -> Slot:
        if not 0 <= row < len(self.slots):
            raise AudiographError(f"There is no slot {row}: they run from 0 to {len(self.slots) - 1}.")
        return self.slots[row]

    def _checked(self, row: int, chunk: Any) -> tuple[Slot, Samples]:
        slot = self._slot(row)
        samples = chunk.numpy(force=True) if isinstance(chunk, torch.Tensor) else np.asarray(chunk)
        if samples.ndim != 1 or samples.dtype.kind != "f":
            found = f"{samples.dtype} of shape {list(samples.shape)}"
            raise AudiographError(f"A chunk is a 1-D array of floats from -1 to 1, not {found}.")
        samples = silence_bad(samples, self.sample_rate, slot.done + len(slot.waiting), f"stream {row}")
        return slot, samples.astype(np.float32, copy=False)

    def _step(self, rows: list[int]) -> None:
        slots = [self.slots[row] for row in rows]
        size = min([len(slot.waiting) for slot in slots])
        size = min(size, STEP_SAMPLES // len(rows) + self.plan.block)
        size -= size % self.plan.block
        samples = _stacked([slot.waiting[:size] for slot in slots])
        done = [slot.done // self.plan.block for slot in slots]
        if len(rows) == len(self.slots):
            outputs, self.state = self.engine.step(samples, self.state, done)
        else:
            outputs, after = self.engine.step(samples, [part[rows] for part in self.state], done)
            for part, new in zip(self.state, after, strict=True):
                part[rows] = new
        for row, slot in enumerate(slots):
            self._keep(slot, outputs, row)
            slot.waiting = slot.waiting[size:]
            slot.done += size

    def _flush(self, row: int, last: Any) -> None:
        slot, samples = self._checked(row, last)
        slot.waiting = np.concatenate([slot.waiting, samples])
        length = slot.done + len(slot.waiting)
        slot.end = length / self.sample_rate
        missing = self.plan.blocks(length) * self.plan.block - slot.done
        if missing > 0:
            samples = np.pad(slot.waiting, (0, max(0, missing - len(slot.waiting))))[None, :missing]
            state = [part[row : row + 1] for part in self.state]
            outputs, _ = self.engine.eager_step(samples, state, [slot.done // self.plan.block], length)
            self._keep(slot, outputs, 0)
            for fresh, given, count in zip(slot.fresh, slot.given, self.plan.lengths(length), strict=True):
                fresh[0] = fresh[0][: count - given]

    def _keep(self, slot: Slot, outputs: list[Samples], row: int) -> None:
        """Keep a row's outputs, without the frames that lead in."""
        blocks = slot.done // self.plan.block
        for fresh, output, (edge, per_block) in zip(slot.fresh, outputs, self._edges, strict=True):
            fresh.append(output[row, max(0, edge.delay - blocks * per_block) :])

    def _results(self) -> Outputs:
        values, counts = [], []
        for index, none in enumerate(self._none):
            own = [slot.fresh[index] for slot in self.slots]
            rows = [fresh[0] if len(fresh) == 1 else np.concatenate([none, *fresh]) if fresh else none for fresh in own]
            values.append(_stacked(rows))
            counts.append([len(row) for row in rows])
            for fresh in own:
                fresh.clear()
        return self._handed_out(values, counts)

    def _handed_out(self, values: list[Samples], counts: list[list[int]]) -> Outputs:
        results: Outputs = {}
        for index, name in enumerate(self.plan.outputs):
            starts, own = [], counts[index]
            for slot, count in zip(self.slots, own, strict=True):
                starts.append(slot.given[index])
                slot.given[index] += count
            results[name] = Frames(torch.from_numpy(values[index]), self._edges[index][0].spec, own, starts)
        for name, index in self._decoded:
            rows = [
                slot.decodings[name].push(values[index][row, : counts[index][row]], slot.end)
                for row, slot in enumerate(self.slots)
            ]
            results[name] = Events(rows)
        return results if tuple(results) == self.route.outputs else {name: results[name] for name in self.route.outputs}


def _stacked(rows: list[Samples]) -> Samples:
    """Shorter rows are padded with zeros."""
    if len(rows) == 1:
        return rows[0][None]
    values = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), np.float32)
    for target, row in zip(values, rows, strict=True):
        target[: len(row)] = row
    return values


class Stream:
    """One live stream. Each call returns the new results, as a batch of 1."""

    def __init__(self, streams: Streams) -> None:
        self.streams = streams
        self._finished = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._finished = True

    def push(self, samples: Any) -> Outputs:
        """Take a 1-D chunk of any length, at the graph's sample rate."""
        self._require_open()
        return self.streams.push(samples[None] if type(samples) is np.ndarray and samples.ndim == 1 else {0: samples})

    def finish(self) -> Outputs:
        """End the stream, and return the frames and events that were still waiting for more audio."""
        self._require_open()
        self._finished = True
        return self.streams.finish()

    def _require_open(self) -> None:
        if self._finished:
            raise AudiographError("This stream has ended. Open another with `graph.stream()`.")
