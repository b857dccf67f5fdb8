from functools import lru_cache
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor

import audiograph as ag
from audiograph_encoders.sliding import Sliding, SlidingModel, anchored


class OnnxModel(SlidingModel):
    """An ONNX file over a sliding window. Its one input takes float samples, with any axes of size 1 before them."""

    @attrs.frozen
    class Config(Sliding):
        path: str = attrs.field(default="", converter=anchored, metadata={"doc": "The ONNX file."})
        output: str | None = ag.option(None, "By default, the first. All but its last axis are averaged.")
        classes: tuple[str, ...] = ag.option((), "Names for the output's values, which makes them scores.")
        normalize: bool = ag.option(False, "Give each window a mean of 0 and a variance of 1.")

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        super().__init__(config, audio)
        try:
            self._version = Path(config.path).stat().st_mtime_ns
            session = _session(config.path, self._version)
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise ag.OptionError("path", f"`{config.path}` is no ONNX file that can be run: {error}") from error
        outputs = [output.name for output in session.get_outputs()]
        if config.output not in (None, *outputs):
            raise ag.OptionError("output", f"there is no `{config.output}`. {ag.suggest(config.output, outputs)}")
        if len(session.get_inputs()) != 1:
            raise ag.OptionError("path", f"the model has {len(session.get_inputs())} inputs, not one.")
        self._output = config.output or outputs[0]
        self.declare(config.classes)

    def encode(self, windows: Tensor) -> Tensor:
        session = _session(self.config.path, self._version)
        (port,) = session.get_inputs()
        if self.config.normalize:
            windows = torch.nn.functional.layer_norm(windows, (self.size,), eps=1e-7)
        rows = windows.cpu().numpy().reshape(len(windows), *[1] * (len(port.shape) - 1), -1)
        found = [np.atleast_1d(session.run([self._output], {port.name: row})[0]) for row in rows]
        return torch.tensor(np.stack([each.reshape(-1, each.shape[-1]).mean(0) for each in found])).to(windows)


@lru_cache(8)
def _session(path: str, version: int) -> Any:
    """Kept outside the node, which can then be copied and sent to other processes."""
    import onnxruntime

    if not Path(path).is_file():
        raise ValueError("it is no plain file.")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
