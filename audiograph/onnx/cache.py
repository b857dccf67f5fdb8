"""Compiled steps: traced once, proved against PyTorch, and kept on disk."""

import contextlib
import hashlib
import logging
import zipfile
from importlib import metadata

from audiograph.core.files import cache_folder, whole_file
from audiograph.graph.plan import Plan
from audiograph.onnx.prove import compiling, prove, prove_behind_gates
from audiograph.onnx.trace import Trace
from audiograph.streaming.engine import Engine
from audiograph.streaming.onnx_engine import OnnxEngine

_KEPT_STEPS = 64
_MODELS = ("masked.onnx", "steady.onnx")
log = logging.getLogger(__name__)


def compiled_step(plan: Plan, reference: Engine, key: str, slots: int) -> OnnxEngine:
    """`key` stands for all that the plan computes, and `reference` computes it in PyTorch."""
    versions = [metadata.version(name) for name in ("torch", "onnxscript", "onnxruntime")]
    name = hashlib.sha256(repr((key, versions)).encode()).hexdigest()
    models = _read(name)
    if models is None:
        log.info("Compiling the live step. This happens once for each model.")
        with compiling():
            trace = Trace(plan, reference.layout.most_blocks)
            models = [trace.model(steady).SerializeToString() for steady in (False, True)]
            prove(OnnxEngine(reference.layout, 1, *models), reference)
            prove_behind_gates(trace, reference)
        _write(name, models)
    return OnnxEngine(reference.layout, slots, *models)


def _read(name: str) -> list[bytes] | None:
    try:
        path = cache_folder("steps") / name
        with zipfile.ZipFile(path) as entry:  # its checksums find damage
            models = [entry.read(model) for model in _MODELS]
    except Exception:  # no cache, no entry, or damage of any kind
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return models


def _write(name: str, models: list[bytes]) -> None:
    with contextlib.suppress(OSError):  # a full or read-only cache only costs time
        folder = cache_folder("steps")
        with whole_file(folder / name) as file, zipfile.ZipFile(file, "w") as entry:
            for model, content in zip(_MODELS, models, strict=True):
                entry.writestr(model, content)
        for old in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime)[_KEPT_STEPS:]:
            old.unlink()
