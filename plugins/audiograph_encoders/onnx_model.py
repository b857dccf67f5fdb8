import math
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor

import audiograph as ag
from audiograph_encoders.model_file import Array, FileModel, FileOptions, Shape, averaged

_MOST_VALUES = 2**24  # in one constant or state
_TYPE_NAMES = {"float": "float32", "double": "float64"}  # where ONNX's name is not NumPy's


class OnnxModel(FileModel):
    """An ONNX file, such as EfficientAT or Silero VAD, over a sliding window of audio or of frames.

    The window goes to the one input that is neither in `constants` nor fed by `state`.
    """

    @attrs.frozen
    class Config(FileOptions):
        constants: dict[str, float | tuple[float, ...]] = attrs.field(
            factory=dict, metadata={"doc": "The inputs that never change, each with its value, as in `{sr: 16000}`."}
        )
        state: dict[str, str] = attrs.field(
            factory=dict, metadata={"doc": "Each output that feeds an input at the next window. It starts as zeros."}
        )

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        super().__init__(config, audio)
        session = _session(config.path, self._version, config.output)
        inputs = {port.name: port for port in session.get_inputs()}
        outputs = [port.name for port in session.get_outputs()]
        _require_known("state", "output", config.state, outputs)
        _require_known("state", "input", config.state.values(), inputs)
        _require_known("constants", "input", config.constants, inputs)
        free = [name for name in inputs if name not in (*config.constants, *config.state.values())]
        if len(free) != 1:
            left = f"these are left: {', '.join(free)}" if free else "none is left"
            message = f"`constants` and `state` must cover all the model's inputs but one, and {left}."
            raise ag.OptionError("constants", message)
        self._input, self._input_type = free[0], _type(inputs[free[0]])
        if self._input_type.kind != "f":
            raise ag.OptionError("path", f"the model's input `{self._input}` takes {self._input_type}, not floats.")
        self._outputs = [config.output or next((n for n in outputs if n not in config.state), outputs[0])]
        self._outputs += config.state
        self._constants = {name: _filled("constants", inputs[name], value) for name, value in config.constants.items()}
        self._start = [_filled("state", inputs[name], 0) for name in config.state.values()]
        self.fit_input(_shape(inputs[self._input]) or [None] * (2 + len(audio.shape)))  # it may declare no shape
        self.declare(self.count_features(), self.given_classes(), config.activation)

    def files(self) -> Sequence[Path]:
        """A large model keeps its weights in files beside it."""
        path = Path(self.config.path)
        return [path, *(path.parent / name for name in _weight_files(self.config.path, self._version))]

    def initial_state(self, batch: int) -> ag.State:
        carried = (torch.from_numpy(np.stack([start] * batch)) for start in self._start)
        return (*super().initial_state(batch), *carried)

    def encode(self, windows: Tensor) -> Tensor:
        return torch.stack([self._run(window, self._start)[0] for window in windows]).to(windows)

    def compute(self, frames: Tensor) -> Tensor:
        return self.windows(frames.detach()) if self._start else super().compute(frames)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        if not self._start:
            return super().step(inputs, state)
        count = len(self._start)
        windows, kept = super().step(inputs, state[:-count])
        carried = [part.cpu().numpy().copy() for part in state[-count:]]
        values = torch.zeros(*windows.shape[:2], self.output.features)
        # Only real frames, so that an earlier node's delay does not move the state.
        for row, frame in self.output_span(inputs.span).valid.nonzero().tolist():
            values[row, frame], after = self._run(windows[row, frame], [part[row, ...] for part in carried])
            for part, own in zip(carried, after, strict=True):
                part[row] = own
        carried_on = (torch.from_numpy(part).to(windows.device) for part in carried)
        return self.activate(values).to(windows), (*kept, *carried_on)

    def _run(self, window: Tensor, state: list[Array]) -> tuple[Tensor, list[Array]]:
        """One window's values, and the next state."""
        feed = {self._input: self.arrange(window).astype(self._input_type, copy=False), **self._constants}
        feed |= zip(self.config.state.values(), state, strict=True)
        values, *after = _session(self.config.path, self._version, self.config.output).run(self._outputs, feed)
        for name, old, new in zip(self.config.state, state, after, strict=True):
            if old.shape != new.shape:
                raise ValueError(f"the state `{name}` must keep its shape {old.shape}, and becomes {new.shape}.")
        return averaged(values), after


def _require_known(option: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ag.OptionError(option, f"the model has no {kind} `{name}`. {ag.io.suggest(name, known)}")


def _shape(port: Any) -> Shape:
    return [size if isinstance(size, int) and size >= 0 else None for size in port.shape]


def _type(port: Any) -> np.dtype[Any]:
    name = port.type.removeprefix("tensor(").removesuffix(")")
    try:
        return np.dtype(_TYPE_NAMES.get(name, name))
    except TypeError as error:
        raise ag.OptionError("path", f"the model's input `{port.name}` is a {port.type}, not numbers.") from error


def _filled(option: str, port: Any, value: float | tuple[float, ...]) -> Array:
    """One number fills the input, with 1 for the axes of any size. A list runs along its last axis."""
    shape = [1 if size is None else size for size in _shape(port)]
    if isinstance(value, tuple):
        shape[-1:] = [len(value)]
    if math.prod(shape) > _MOST_VALUES:
        raise ag.OptionError(option, f"`{port.name}` may hold at most {_MOST_VALUES:,} values.")
    filled = np.full(shape, value).astype(_type(port))
    if filled.dtype.kind != "f" and (filled != value).any():
        raise ag.OptionError(option, f"`{port.name}` takes {filled.dtype}, which cannot hold {value}.")
    return filled


@lru_cache(8)
def _session(path: str, version: int, output: str | None) -> Any:
    """Kept outside the node, which can then be copied and sent to other processes."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = torch.get_num_threads()
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        if output is None or output in [port.name for port in session.get_outputs()]:
            return session
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(Path(path).parent))
        return onnxruntime.InferenceSession(_exposing(path, output), options, providers=["CPUExecutionProvider"])
    except ag.OptionError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise ag.OptionError("path", f"`{path}` is no ONNX file that can be run: {error}") from error


@lru_cache(8)
def _weight_files(path: str, version: int) -> list[str]:
    import onnx

    if path.lower().endswith(".ort"):  # ONNX Runtime's own format, which is one file
        return []
    tensors = onnx.load(path, format="protobuf", load_external_data=False).graph.initializer
    outside = (tensor for tensor in tensors if tensor.data_location == onnx.TensorProto.EXTERNAL)
    return sorted({entry.value for tensor in outside for entry in tensor.external_data if entry.key == "location"})


def _exposing(path: str, tensor: str) -> bytes:
    """The model, with an inner tensor as one more output."""
    import onnx

    model = onnx.load(path, format="protobuf", load_external_data=False)
    _require_known("output", "tensor", [tensor], [name for node in model.graph.node for name in node.output if name])
    model.graph.output.add(name=tensor)
    return model.SerializeToString()
