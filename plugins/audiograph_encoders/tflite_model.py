import io
import threading
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
import torch
from torch import Tensor

import audiograph as ag
from audiograph_encoders.model_file import MOST_LABEL_BYTES, Array, FileModel, FileOptions, averaged, lines_of

_KEEP_VALUES = ("DEQUANTIZE", "QUANTIZE", "RESHAPE", "SQUEEZE")


class TfliteModel(FileModel):
    """A TensorFlow Lite file, such as YAMNet or BirdNET, over a sliding window of audio or of frames.

    Where the file holds a list of labels that fits the output, they are the default `classes`.
    """

    @attrs.frozen
    class Config(FileOptions):
        activation: Literal["auto", "sigmoid", "softmax", "none"] = ag.option(  # type: ignore[assignment]
            "auto", "Turns logits into scores. `auto` is `sigmoid`, unless the model ends in a sigmoid or softmax."
        )

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        super().__init__(config, audio)
        file = _open(config.path, self._version, config.output)
        self.fit_input(file.input_shape)
        features = self.count_features()
        own_labels = next((labels for labels in file.label_lists if len(labels) == features), ())
        activation: str = config.activation
        if activation == "auto":
            activation = "none" if file.gives_scores else "sigmoid"
        self.declare(features, self.given_classes() or own_labels, activation)

    def encode(self, windows: Tensor) -> Tensor:
        file = _open(self.config.path, self._version, self.config.output)
        return torch.stack([averaged(file.run(self.arrange(window))) for window in windows]).to(windows)


class _File:
    """An interpreter that gives one tensor of a model."""

    def __init__(self, content: bytearray, output: str | None) -> None:
        with ag.io.needing("tflite"):
            from ai_edge_litert import schema_py_generated as schema
            from ai_edge_litert.interpreter import Interpreter
        Interpreter(model_content=bytes(content))  # refuses a damaged file
        model = schema.Model.GetRootAs(content)
        graph = model.Subgraphs(0)
        if graph.InputsLength() != 1:
            raise ValueError(f"it has {graph.InputsLength()} inputs, not one.")
        steps = _steps(model, schema)
        if any(kind == "ASSIGN_VARIABLE" for kind, _ in steps):
            raise ValueError("it keeps a state of its own, which several streams would share.")
        makers = {int(tensor): (kind, step) for kind, step in steps for tensor in step.OutputsAsNumpy()}
        tensors = {(graph.Tensors(index).Name() or b"").decode(): index for index in makers}
        if output is not None and output not in tensors:
            raise ag.OptionError("output", f"there is no `{output}`. {ag.io.suggest(output, tensors)}")
        outputs = graph.OutputsAsNumpy()  # a view of `content`
        self._tensor = int(outputs[0]) if output is None else tensors[output]
        self.label_lists = _label_lists(content) if self._tensor in outputs else []
        if self._tensor not in outputs:
            outputs[0] = self._tensor  # the interpreter would otherwise reuse an inner tensor's memory
        kind, step = makers[self._tensor]
        while kind in _KEEP_VALUES and step.Inputs(0) in makers:
            kind, step = makers.pop(step.Inputs(0))
        self.gives_scores = kind in ("LOGISTIC", "SOFTMAX")

        self._interpreter = Interpreter(model_content=bytes(content), num_threads=1)
        self._lock = threading.Lock()
        (port,) = self._interpreter.get_input_details()
        if port["dtype"] != np.float32:
            raise ValueError(f"it takes {port['dtype'].__name__}, not float32.")
        self.input_shape = [None if size < 0 else int(size) for size in port["shape_signature"]]
        self._input, self._allocated = port["index"], ()
        details = next(each for each in self._interpreter.get_output_details() if each["index"] == self._tensor)
        self._scale, self._zero = details["quantization"]

    def run(self, window: Array) -> Array:
        with self._lock:
            if window.shape != self._allocated:
                self._interpreter.resize_tensor_input(self._input, window.shape)
                self._interpreter.allocate_tensors()
                self._allocated = window.shape
            self._interpreter.reset_all_variables()
            self._interpreter.set_tensor(self._input, window)
            self._interpreter.invoke()
            values = self._interpreter.get_tensor(self._tensor).astype(np.float32)
        return (values - self._zero) * self._scale if self._scale else values


@lru_cache(8)
def _open(path: str, version: int, output: str | None) -> _File:
    """Kept outside the node, which can then be copied and sent to other processes."""
    try:
        return _File(bytearray(Path(path).read_bytes()), output)
    except ag.AudiographError:
        raise
    except Exception as error:  # a damaged file can fail in any way
        raise ag.OptionError("path", f"`{path}` is no TensorFlow Lite file that can be run: {error}") from error


def _steps(model: Any, schema: Any) -> list[tuple[str, Any]]:
    """The operators of the main graph, each with the name of its kind."""
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    kinds = [model.OperatorCodes(index) for index in range(model.OperatorCodesLength())]
    codes = [max(kind.BuiltinCode(), kind.DeprecatedBuiltinCode()) for kind in kinds]  # as the format prescribes
    graph = model.Subgraphs(0)
    steps = [graph.Operators(index) for index in range(graph.OperatorsLength())]
    return [(names.get(codes[step.OpcodeIndex()], ""), step) for step in steps]


def _label_lists(content: bytearray) -> list[tuple[str, ...]]:
    """A model with metadata is also a zip archive of its label files."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = [file for file in archive.infolist() if file.filename.endswith(".txt")]
        if sum(file.file_size for file in files) > MOST_LABEL_BYTES:
            raise ValueError(f"its labels take more than {MOST_LABEL_BYTES // 2**20} MiB.")
        return [lines_of(archive.read(file).decode("utf-8-sig")) for file in files]
