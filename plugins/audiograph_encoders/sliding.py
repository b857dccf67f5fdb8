"""Running a model that was made for whole clips over a sliding window."""

import os
from pathlib import Path
from typing import Any, Literal

import attrs
import torch
from torch import Tensor

import audiograph as ag

_WINDOWS = 8  # in one call of the model


def anchored(name: str) -> str:
    """A path stays right when the trained model is run from another folder."""
    return str(Path(name).resolve()) if name and os.path.exists(name) else name


@attrs.frozen
class Sliding:
    window: ag.Duration = ag.option(ag.Duration("2s"), "The audio that each output is made from.")
    hop: ag.Duration = ag.option(ag.Duration("1s"), "The time between outputs.")
    activation: Literal["sigmoid", "softmax", "none"] = ag.option(
        "sigmoid", "Turns a tagging model's logits into scores."
    )


class SlidingModel(ag.Windowed):
    """Each window ends with its hop, and is preprocessed on its own. Write `encode`, and call `declare`."""

    eager = "it calls another model"

    def __init__(self, config: Any, audio: ag.Spec) -> None:
        if not audio.is_audio:
            raise ag.OptionError("input", "it reads audio, not frames. Name the source as its input.")
        size, hop = audio.frames(config.window), audio.frames(config.hop)
        if hop > size:
            raise ag.OptionError("hop", "must be at most `window`.")
        super().__init__(config, audio, size=size, hop=hop, left=size - hop, shape=(1,))

    def encode(self, windows: Tensor) -> Tensor:
        """From `[windows, samples]` to `[windows, features]`."""
        raise NotImplementedError

    def declare(self, labels: tuple[str, ...]) -> None:
        """Tries the model, which tells its output's size."""
        try:
            with torch.no_grad():
                features = self.encode(torch.zeros(1, self.size)).shape[1]
        except Exception as error:  # another model can fail in any way
            raise ag.OptionError("window", f"the model fails on {self.size} samples: {error}") from error
        if labels and len(labels) != features:
            raise ag.OptionError("classes", f"the model gives {features} values, not {len(labels)}.")
        exclusive = bool(labels) and self.config.activation == "softmax"
        self.output = self.output.with_(shape=(features,), labels=labels, exclusive=exclusive)

    def compute(self, frames: Tensor) -> Tensor:
        windows = self.windows(frames.detach())
        values = torch.cat([self.encode(some) for some in windows.flatten(0, 1).split(_WINDOWS)])
        if self.output.labels and self.config.activation != "none":
            values = values.softmax(1) if self.output.exclusive else values.sigmoid()
        return values.unflatten(0, windows.shape[:2])
