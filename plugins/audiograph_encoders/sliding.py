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

    def __init__(self, config: Any, frames: ag.Spec) -> None:
        size, hop = frames.frames(config.window), frames.frames(config.hop)
        if hop > size:
            raise ag.OptionError("hop", "must be at most `window`.")
        super().__init__(config, frames, size=size, hop=hop, left=size - hop, shape=(1,))

    def encode(self, windows: Tensor) -> Tensor:
        """From `[windows, *shape, size]` to `[windows, features]`."""
        raise NotImplementedError

    def declare(self, features: int, labels: tuple[str, ...], activation: str) -> None:
        """Says what the model gives. With labels, `activation` turns its values into scores."""
        if labels and len(labels) != features:
            raise ag.OptionError("classes", f"the model gives {features} values, not {len(labels)}.")
        self.activation = activation if labels else "none"
        self.output = self.output.with_(shape=(features,), labels=labels, exclusive=self.activation == "softmax")

    def count_features(self) -> int:
        """Tries the model on a window of zeros."""
        try:
            with torch.no_grad():
                return self.encode(torch.zeros(1, *self.input.shape, self.size)).shape[1]
        except Exception as error:  # another model can fail in any way
            raise ag.OptionError("window", f"the model fails on {self.described_window}: {error}") from error

    @property
    def described_window(self) -> str:
        if self.input.is_audio:
            return f"{self.size} samples at {self.input.sample_rate} Hz"
        return f"{self.size} frames of {self.input.features} values"

    def activate(self, values: Tensor) -> Tensor:
        if self.activation == "none":
            return values
        return values.softmax(-1) if self.activation == "softmax" else values.sigmoid()

    def compute(self, frames: Tensor) -> Tensor:
        windows = self.windows(frames.detach())
        values = torch.cat([self.encode(some) for some in windows.flatten(0, 1).split(_WINDOWS)])
        return self.activate(values).unflatten(0, windows.shape[:2])
