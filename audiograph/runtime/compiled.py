"""The live step in ONNX Runtime: exported once, proved against PyTorch, and kept on disk."""

import contextlib
import hashlib
import logging
import sys
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch

from audiograph.files import cache_folder, whole_file
from audiograph.graph.ends import Samples
from audiograph.graph.plan import Plan
from audiograph.runtime.engine import Engine
from audiograph.runtime.export import export_step
from audiograph.runtime.route import Route

TOLERANCE = 1e-4  # both absolute and relative
_MOST_SECONDS = 0.32  # longer steps are as fast in PyTorch
_KEPT_MODELS = 64
log = logging.getLogger(__name__)


class NotCompiled(Exception):
    """Says why a graph runs in PyTorch."""


class CompiledEngine(Engine):
    """Keeps its state in numpy arrays. Long pushes and the flush run in PyTorch on the same state."""

    def __init__(self, plan: Plan, model: bytes, slots: int) -> None:
        super().__init__(plan, torch.device("cpu"))
        self._model, self._slots = model, slots
        self._most = _most_blocks(plan)
        self._any_size = _session(model, {})
        self._names = [given.name for given in self._any_size.get_inputs()]
        self._outputs = [given.name for given in self._any_size.get_outputs()]
        self._sessions: dict[tuple[int, int], Any] = {}
        self._fix_size(slots, 1)

    def _fix_size(self, batch: int, blocks: int) -> None:
        """With its sizes known, ONNX Runtime folds away the arithmetic on shapes."""
        sizes = {}
        for given in self._any_size.get_inputs():
            sizes |= {d: n for d, n in zip(given.shape, (batch, blocks), strict=False) if isinstance(d, str)}
        self._sessions[batch, blocks] = _session(self._model, sizes)

    def initial_state(self, batch: int) -> list[Any]:
        return [part.numpy(force=True) for part in super().initial_state(batch)]

    def step(self, samples: Samples, state: list[Any], first: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        blocks = samples.reshape(len(samples), -1, self.plan.block)
        if blocks.shape[1] > self._most:
            outputs, after = super().step(samples, state, first)
            return outputs, [part.numpy() for part in after]
        feed = dict(zip(self._names, (blocks, np.array(first, np.int64), *state), strict=True))
        results = self._sessions.get(blocks.shape[:2], self._any_size).run(self._outputs, feed)
        return results[: len(self.plan.outputs)], results[len(self.plan.outputs) :]


def live_engine(route: Route, device: torch.device, slots: int) -> Engine:
    if device.type == "cpu" and route.plan.stages:
        try:
            return compile_step(route, slots)
        except NotCompiled as reason:
            log.warning("The live step runs in PyTorch, which is slower: %s", reason)
    return Engine(route.plan, device)


def compile_step(route: Route, slots: int = 1) -> CompiledEngine:
    plan, key = route.plan, _key(route)
    with contextlib.suppress(OSError):  # no entry, or no cache
        path = cache_folder("steps") / key
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            with contextlib.suppress(OSError):
                path.touch()
            return CompiledEngine(plan, content[32:], slots)
    log.info("Compiling the live step. This happens once for each model.")
    try:
        model = export_step(plan, _most_blocks(plan))
        engine = CompiledEngine(plan, model, slots)
        _verify(engine, slots)
    except NotCompiled:
        raise
    except Exception as error:  # a plugin's step can fail in any way under the exporter
        while error.__cause__ is not None and isinstance(error.__cause__, Exception):
            error = error.__cause__
        raise NotCompiled(f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}") from error
    with contextlib.suppress(OSError):  # a full or read-only cache only costs time
        folder = cache_folder("steps")
        with whole_file(folder / key) as file:
            file.write(hashlib.sha256(model).digest() + model)
        for old in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime)[_KEPT_MODELS:]:
            old.unlink()
    return engine


def _most_blocks(plan: Plan) -> int:
    return max(8, int(_MOST_SECONDS * plan.edges[plan.source].spec.rate / plan.block))


def _session(model: bytes, sizes: dict[str, int]) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a step is too short to share, and idle threads would spin
    options.log_severity_level = 4
    for name, size in sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _verify(engine: CompiledEngine, slots: int) -> None:
    """Step both engines from the start of a stream until well after its lead-in, at several sizes."""
    plan, eager = engine.plan, Engine(engine.plan, engine.device)
    random = np.random.default_rng(0)
    for batch in sorted({1, 3, min(slots, 8)}):
        ours, theirs, done = engine.initial_state(batch), eager.initial_state(batch), 0
        sizes = [1, 2, 1, _most_blocks(plan), 3]
        for blocks in sizes * (plan.blocks(1) // sum(sizes) + 1):
            samples = random.normal(0, 0.1, (batch, blocks * plan.block)).astype(np.float32)
            found, ours = engine.step(samples, ours, [done] * batch)
            wanted, theirs = eager.step(samples, theirs, [done] * batch)
            for name, a, b in zip(plan.outputs, found, wanted, strict=True):
                lead = max(0, plan.edges[name].delay - done // plan.block * plan.per_block[name])
                if a.shape != b.shape or not np.allclose(a[:, lead:], b[:, lead:], TOLERANCE, TOLERANCE):
                    raise NotCompiled(f"`{name}` differs from PyTorch in a step of {batch} x {blocks} blocks.")
            done += samples.shape[1]


def _key(route: Route) -> str:
    """Changes with anything that the exported step depends on: wiring, options, weights and code."""
    plan, parts = route.plan, route.pipeline.parts
    digest = hashlib.sha256(repr((_versions(), plan.outputs, plan.edges)).encode())
    modules = {__name__, Plan.__module__}
    for stage in plan.stages:
        part = parts.get(stage.name.partition(".")[0])
        digest.update(repr((stage.name, stage.inputs, stage.node, part and part.config)).encode())
        kinds = [base for module in stage.node.modules() for base in type(module).__mro__]
        modules |= {kind.__module__ for kind in kinds if not kind.__module__.startswith("torch.")}
        digest.update(repr([_bytecode(kind) for kind in kinds if not _file_of(kind.__module__)]).encode())
        for tensor in (*stage.node.parameters(), *stage.node.buffers()):
            digest.update(tensor.numpy(force=True).tobytes())
    for source in sorted({_source_digest(module) for module in modules}):
        digest.update(source)
    return digest.hexdigest()


@cache
def _versions() -> list[str]:
    return [metadata.version(name) for name in ("torch", "onnxscript", "onnxruntime")]


def _file_of(module: str) -> str | None:
    return getattr(sys.modules.get(module), "__file__", None)


@cache
def _source_digest(module: str) -> bytes:
    """Of a module; in a package, also of the modules beside it, where its helpers live."""
    file = _file_of(module)
    if file is None or not Path(file).is_file():
        return b""
    files = sorted(Path(file).parent.glob("*.py")) if sys.modules[module].__package__ else [Path(file)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


def _bytecode(kind: type) -> list[object]:
    """Stands in for the source of a class from a notebook."""
    codes = [member.__code__ for member in vars(kind).values() if hasattr(member, "__code__")]
    return [(code.co_code, code.co_consts, code.co_names) for code in codes]
