from typing import Literal

import attrs
import torch
from torch import Tensor

import audiograph as ag
from audiograph_encoders.linear import Linear
from audiograph_encoders.transformer import HIDDEN, MOST_CONTEXT


class Classifier(ag.Block):
    """Class scores from 0 to 1 for each frame, pooled over the last `pool`. Training reads its part `logits`."""

    @attrs.frozen
    class Config:
        labels: tuple[str, ...] = ag.option((), "`train` fills these in. Until then there are ten, from `0`.")
        pool: ag.Duration = ag.option(ag.Duration("500ms"), "How far back frames are pooled.", retrain=False)
        pooling: Literal["mean", "max", "attention"] = ag.option("mean", "How each class's logits are pooled.")
        activation: Literal["sigmoid", "softmax"] = ag.option("sigmoid", "`softmax` makes classes exclusive.")

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        super().__init__(config, frames)
        labels = config.labels or tuple("0123456789")
        if len(set(labels)) < len(labels):
            raise ag.OptionError("labels", "each label may stand only once.")
        if frames.frames(config.pool) > MOST_CONTEXT:
            raise ag.OptionError("pool", f"must be at most {MOST_CONTEXT} frames.")
        self.add("head", Linear(Linear.Config(len(labels) * (1 + (config.pooling == "attention"))), frames))
        self.add("logits", Pooling(config, self.output, len(labels)))
        self.add("scores", Activation(config, self.output, labels))


class Pooling(ag.Windowed):
    def __init__(self, config: Classifier.Config, frames: ag.Spec, classes: int) -> None:
        size = frames.frames(config.pool)
        super().__init__(config, frames, size=size, left=size - 1, shape=(classes,))

    def compute(self, frames: Tensor) -> Tensor:
        return self.windows(frames)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        windows, state = super().step(inputs, state)
        if self.config.pooling == "mean":
            return windows.sum(3) / (inputs.span.index[:, :, None] + 1).clamp(1, self.size), state
        age = torch.arange(self.size - 1, -1, -1, device=windows.device)
        hidden = torch.where(age <= inputs.span.index[:, :, None, None], 0.0, HIDDEN)
        if self.config.pooling == "max":
            return (windows + hidden).amax(3), state
        windows, attention = windows.chunk(2, 2)
        return (windows * (attention + hidden).softmax(3)).sum(3), state


class Activation(ag.Pointwise):
    def __init__(self, config: Classifier.Config, frames: ag.Spec, labels: tuple[str, ...]) -> None:
        super().__init__(config, frames)
        self.output = frames.with_(labels=labels, exclusive=config.activation == "softmax")

    def compute(self, logits: Tensor) -> Tensor:
        return logits.softmax(2) if self.output.exclusive else logits.sigmoid()
