"""The live step in ONNX Runtime: exported once, proved against PyTorch, and kept on disk."""

import contextlib
import hashlib
import logging
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np
import torch

from audiograph.core.files import cache_folder, whole_file
from audiograph.graph.gate import Gated
from audiograph.graph.plan import Plan
from audiograph.onnx.trace import export_step
from audiograph.pipeline.build import Pipeline
from audiograph.runtime.engine import Engine
from audiograph.runtime.route import Route
from audiograph.streaming.gated_engine import GatedEngine
from audiograph.streaming.onnx_engine import OnnxEngine, most_blocks

TOLERANCE = 1e-4  # both absolute and relative
_KEPT_MODELS = 64
log = logging.getLogger(__name__)


class NotCompiled(Exception):
    """Says why a graph runs in PyTorch."""


def live_engine(route: Route, device: torch.device, slots: int) -> Engine:
    if reason := eager_reason(route.plan):
        return Engine(route.plan, device, f"PyTorch, because of {reason}")
    if device.type == "cpu" and route.plan.stages:
        try:
            return compile_step(route, slots)
        except NotCompiled as reason:
            log.warning("The live step runs in PyTorch, which is slower: %s", reason)
            return Engine(route.plan, device, f"PyTorch, because it did not compile: {reason}")
    return Engine(route.plan, device)


def eager_reason(plan: Plan) -> str:
    """What a node of the plan says against compiling it."""
    for stage in plan.stages:
        if isinstance(stage.node, Gated) and (reason := eager_reason(stage.node.inner)):
            return reason
        if stage.node.eager:
            return f"`{stage.name.partition('.')[0]}`: {stage.node.eager}"
    return ""


def compile_step(route: Route, slots: int = 1) -> Engine:
    if any(isinstance(stage.node, Gated) for stage in route.plan.stages):
        return GatedEngine(route.plan, lambda plan: _compile(plan, route.pipeline, slots))
    return _compile(route.plan, route.pipeline, slots)


def _compile(plan: Plan, pipeline: Pipeline, slots: int) -> OnnxEngine:
    key = _key(plan, pipeline)
    with contextlib.suppress(OSError):  # no entry, or no cache
        path = cache_folder("steps") / key
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            with contextlib.suppress(OSError):
                path.touch()
            return OnnxEngine(plan, content[32:], slots)
    log.info("Compiling the live step. This happens once for each model.")
    try:
        model = export_step(plan, most_blocks(plan))
        _verify(OnnxEngine(plan, model, 1))
    except NotCompiled:
        raise
    except Exception as error:  # a plugin's step can fail in any way under the exporter
        raise NotCompiled(first_cause(error)) from error
    with contextlib.suppress(OSError):  # a full or read-only cache only costs time
        folder = cache_folder("steps")
        with whole_file(folder / key) as file:
            file.write(hashlib.sha256(model).digest() + model)
        for old in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime)[_KEPT_MODELS:]:
            old.unlink()
    return OnnxEngine(plan, model, slots)


def first_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"


def _verify(engine: OnnxEngine) -> None:
    """Step both engines from the start of a stream until well after its lead-in, at several sizes."""
    plan, eager = engine.plan, Engine(engine.plan, engine.device)
    random, shape = np.random.default_rng(0), plan.edges[plan.source].spec.shape
    for batch in (1, 3):
        ours, theirs, done = engine.initial_state(batch), eager.initial_state(batch), 0
        sizes = [1, 2, 1, most_blocks(plan), 3]
        for blocks in sizes * (plan.blocks(1) // sum(sizes) + 1):
            samples = random.normal(0, 0.1, (batch, blocks * plan.block, *shape)).astype(np.float32)
            samples[1:2] = 0  # one row of digital silence
            found, ours = engine.step(samples, ours, [done] * batch)
            wanted, theirs = eager.step(samples, theirs, [done] * batch)
            for name, a, b in zip(plan.outputs, found, wanted, strict=True):
                lead = max(0, plan.edges[name].delay - done * plan.per_block[name])
                if a.shape != b.shape or not np.allclose(a[:, lead:], b[:, lead:], TOLERANCE, TOLERANCE):
                    raise NotCompiled(f"`{name}` differs from PyTorch in a step of {batch} x {blocks} blocks.")
            done += blocks


def _key(plan: Plan, pipeline: Pipeline) -> str:
    """Changes with anything that the exported step depends on: wiring, options, weights and code."""
    digest = hashlib.sha256(repr((_versions(), plan.outputs, plan.edges)).encode())
    modules = {__name__, Plan.__module__}
    for stage in plan.stages:
        part = pipeline.parts.get(stage.name.partition(".")[0])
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
