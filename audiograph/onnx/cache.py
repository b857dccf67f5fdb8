"""Compiled steps: traced once, proved against PyTorch, and kept on disk."""

import contextlib
import hashlib
import logging
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from audiograph.core.files import cache_folder
from audiograph.graph.plan import Plan
from audiograph.onnx.prove import compiling, prove, prove_behind_gates
from audiograph.onnx.sliding import sliding
from audiograph.onnx.trace import Trace
from audiograph.streaming.engine import Engine
from audiograph.streaming.onnx_engine import OnnxEngine
from audiograph.streaming.step import Step

_KEPT_STEPS = 64
log = logging.getLogger(__name__)


def cached_step(key: str, make: Callable[[], Step]) -> Step:
    """`key` stands for all that the step computes."""
    versions = [metadata.version(name) for name in ("torch", "onnxscript", "onnxruntime")]
    name = hashlib.sha256(repr((key, versions)).encode()).hexdigest()
    step = None
    with contextlib.suppress(OSError):  # no cache, or one that is read-only
        step = Step.read(path := cache_folder("steps") / name)
        if step:
            path.touch()
    if step is None:
        step = make()
        keep(step, lambda: cache_folder("steps") / name)
    return step


def compile_step(plan: Plan, reference: Engine) -> Step:
    """`reference` computes the plan in PyTorch. Raises `NotCompiled`."""
    log.info("Compiling the live step. This happens once for each model.")
    with compiling():
        trace = Trace(plan, reference.layout.most_blocks)
        layout, masked, steady = reference.layout, trace.model(steady=False), trace.model(steady=True)
        slid = sliding(steady, (layout.block, *layout.input.shape))
        step = Step(layout, masked.SerializeToString(), steady.SerializeToString(), slid and slid.SerializeToString())
        prove(OnnxEngine(step, live_slots=1), reference)
        prove_behind_gates(trace, reference)
    return step


def keep(step: Step, where: Callable[[], Path]) -> None:
    with contextlib.suppress(OSError):  # a full or read-only cache only costs time
        step.write(path := where())
        for old in sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime)[_KEPT_STEPS:]:
            old.unlink()
