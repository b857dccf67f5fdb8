"""A compiled step: its ONNX models and sizes, and the file that it is kept in."""

import json
import zipfile
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import attrs
import cattrs
import numpy as np

from audiograph.core.files import whole_file
from audiograph.core.samples import Samples
from audiograph.streaming.engine import Layout

_KINDS = "masked", "steady", "sliding"
_LEAST_SHARED = 4096  # bytes; a smaller tensor is not worth a reference
_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
_converter = cattrs.Converter()
_converter.register_unstructure_hook(Fraction, str)
_converter.register_structure_hook(Fraction, lambda text, _: Fraction(text))


@attrs.define(eq=False)
class Step:
    """`masked` can take any step. `steady` is the same without its masks, for the steps between a stream's edges.

    `sliding` is for such a step of one block, and is made only where it saves copying long memories.
    """

    layout: Layout
    masked: bytes
    steady: bytes | None = None
    sliding: bytes | None = None
    about: dict[str, Any] = attrs.Factory(dict)
    _sessions: dict[Any, Any] = attrs.Factory(dict)
    _lean: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the sessions, which cannot be sent to a worker."""
        return Step, (self.layout, self.masked, self.steady, self.sliding, self.about)

    def session(self, kind: str, slots: int | None = None) -> Any:
        """Of that model or, where there is none, of the nearest that takes more.

        With `slots`, for steps of one block only: ONNX Runtime then folds away the arithmetic on shapes.
        """
        while getattr(self, kind) is None:
            kind = _KINDS[_KINDS.index(kind) - 1]
        if (kind, slots) not in self._sessions:
            if not (model := getattr(self, kind)):  # it was shed
                return self._sessions["masked", None]
            sizes: dict[str, Any] = {}
            for port in self.session("masked").get_inputs() if slots else ():
                sizes |= {
                    name: size for name, size in zip(port.shape, (slots, 1), strict=False) if isinstance(name, str)
                }
            self._sessions[kind, slots] = open_session(model, sizes)
            if self._lean:
                setattr(self, kind, b"")
                for session in self._sessions.values():
                    session._model_bytes = None  # ONNX Runtime keeps them only to change providers
        return self._sessions[kind, slots]

    def shed(self) -> None:
        """From now on, take shorter steps, and drop each model once a session has its own copy of the weights."""
        self._lean = True
        self.layout = attrs.evolve(self.layout, most_blocks=max(1, self.layout.most_blocks // 8))

    def write(self, path: Path, weights: Sequence[Samples] = ()) -> None:
        """Tensors that are among the `weights` are left out, so that the file stays small. `read` needs them again."""
        models = {kind: model for kind in _KINDS if (model := getattr(self, kind))}
        index = {"layout": _converter.unstructure(self.layout), "about": self.about}
        with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, model in models.items():
                rest, index[name] = _without(model, [each.tobytes() for each in weights])
                # No date, so that the same step gives the same file.
                archive.writestr(zipfile.ZipInfo(name), rest, zipfile.ZIP_DEFLATED if weights else zipfile.ZIP_STORED)
            archive.writestr(zipfile.ZipInfo("index.json"), json.dumps(index), zipfile.ZIP_DEFLATED)

    @classmethod
    def read(cls, path: Path, weights: Sequence[Samples] = ()) -> Step | None:
        """None if the file is missing or damaged, which its checksums show."""
        try:
            with zipfile.ZipFile(path) as archive:
                index = json.loads(archive.read("index.json"))
                models: Any = {k: _with(archive.read(k), index[k], weights) for k in _KINDS if k in index}
            return cls(_converter.structure(index["layout"], Layout), **models, about=index["about"])
        except Exception:  # damage can show in any way
            return None


def _without(model: bytes, tensors: Sequence[bytes]) -> tuple[bytes, list[tuple[int, int]]]:
    """The rest of the model, and for each tensor that was cut out, its place in that rest and its number."""
    found = sorted((model.find(each), number) for number, each in enumerate(tensors) if len(each) >= _LEAST_SHARED)
    rest, cuts, end = bytearray(), [], 0
    for start, number in found:
        if start >= end:
            rest += model[end:start]
            cuts.append((len(rest), number))
            end = start + len(tensors[number])
    return bytes(rest + model[end:]), cuts


def _with(rest: bytes, cuts: Sequence[Sequence[int]], tensors: Sequence[Samples]) -> bytes:
    pieces, end = [], 0
    for place, number in cuts:
        pieces += [rest[end:place], tensors[number].tobytes()]
        end = place
    return b"".join([*pieces, rest[end:]])


def zeros_for(port: Any, batch: int) -> Any:
    return np.zeros([batch, *port.shape[1:]], _TYPES.get(port.type) or port.type[7:-1])


def open_session(model: bytes, sizes: dict[str, Any] | None = None) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a step is too short to share, and idle threads would spin
    options.log_severity_level = 4
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    # The first wraps each product in two reshapes. The second keeps a product of one row from its quicker kernel.
    costly = ["MatMulAddFusion", "MatMulScaleFusion"]
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], disabled_optimizers=costly)
