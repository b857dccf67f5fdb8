"""Selectors of a context length. They share their ports, so any can take another's place."""

import itertools
from typing import Any

import attrs
import torch
from torch import Tensor, nn

import audiograph as ag
from audiograph_encoders.attention import Attention
from audiograph_selectors.change import Change


@attrs.frozen
class Choosing:
    lengths: tuple[ag.Duration, ...] = ag.option(
        tuple(map(ag.Duration, ("250ms", "500ms", "1s", "2s"))), "The candidates, from the shortest."
    )
    hop: ag.Duration = ag.option(ag.Duration("100ms"), "The time between decisions.")


class Selector(ag.Block):
    """Its part `changes` is the descriptor: that on the port `change`, or else its own."""

    def __init__(self, config: Any, frames: ag.Spec, change: ag.Spec | None) -> None:
        super().__init__(config, frames, change=change)
        lengths = [frames.frames(length) for length in config.lengths]
        if not lengths or any(a >= b for a, b in itertools.pairwise(lengths)):
            raise ag.OptionError("lengths", "give one length or more, each longer than the one before.")
        if change is not None and change.shape != (1,):
            raise ag.OptionError("input", "the port `change` reads one value a frame, as a `change` node gives.")
        if change is None:
            self.add("changes", Change(Change.Config(), frames))
        self.change = "changes" if change is None else "change"
        self.hop = frames.frames(config.hop)


class Decision(ag.Windowed):
    """Looks at the `size` frames up to the end of each hop, and gives a weight for each of `choices`."""

    def __init__(self, frames: ag.Spec, size: int, hop: int, choices: tuple[ag.Duration, ...]) -> None:
        super().__init__(None, frames, size=max(size, hop), hop=hop, left=max(size - hop, 0), shape=(len(choices),))
        self.output = self.output.with_(choices=tuple(frames.frames(each) / frames.rate for each in choices))

    def one_hot(self, choice: Tensor) -> Tensor:
        return (choice[..., None] == torch.arange(self.output.features, device=choice.device)).float()


class AdaptiveContext(Selector):
    """Wang's selector: one Transformer layer over the last frames and their change picks a context length.

    It gives a weight for each length: a softmax in training, and one choice in use.
    """

    @attrs.frozen
    class Config(Choosing):
        frames: int = ag.option(16, "How many frames a decision looks at.", low=1, high=1024)
        width: int = ag.option(24, "The layer's features; even.", low=2, high=1024)

    def __init__(self, config: Config, frames: ag.Spec, change: ag.Spec | None = None) -> None:
        super().__init__(config, frames, change)
        if config.width % 2:
            raise ag.OptionError("width", "must be even: the layer has two heads.")
        self.add("tokens", Tokens(frames, config.width), "input", self.change)
        self.add("policy", Policy(self.output, config, self.hop))


class Tokens(ag.Node):
    def __init__(self, frames: ag.Spec, width: int) -> None:
        super().__init__(None, frames, shape=(width,))
        self.norm, self.embed = ag.MaskedBatchNorm(frames.features + 1), nn.Linear(frames.features + 1, width)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        return self.embed(self.norm(torch.cat([port.flatten(2) for port in inputs.ports], 2), inputs.span)), state


class Policy(Decision):
    def __init__(self, tokens: ag.Spec, config: AdaptiveContext.Config, hop: int) -> None:
        super().__init__(tokens, config.frames, hop, config.lengths)
        self.frames = config.frames
        self.layer = Attention(config.width, 2, 2 * config.width)
        self.norm, self.head = nn.LayerNorm(config.width), nn.Linear(config.width, len(config.lengths))

    def compute(self, frames: Tensor) -> Tensor:
        windows = self.windows(frames)[..., -self.frames :].transpose(2, 3)
        bias = -self.layer.slopes * self.layer.distances(self.frames).abs()
        summary = self.layer(windows.flatten(0, 1), bias[None])[0].mean(1)
        logits = self.head(self.norm(summary)).unflatten(0, (frames.shape[0], -1))
        return logits.softmax(2) if self.training else self.one_hot(logits.argmax(2))


class ThresholdContext(Selector):
    """The more the frames change, the shorter the context: one length shorter for each threshold reached."""

    @attrs.frozen
    class Config(Choosing):
        thresholds: tuple[float, ...] = ag.option((), "One fewer than `lengths`. By default, they suit log features.")

    def __init__(self, config: Config, frames: ag.Spec, change: ag.Spec | None = None) -> None:
        super().__init__(config, frames, change)
        count = len(config.lengths) - 1
        # Steady noise changes a log feature by about 0.5 from frame to frame.
        thresholds = config.thresholds or [frames.features**0.5 * 0.6 * 1.25**n for n in range(count)]
        if len(thresholds) != count:
            raise ag.OptionError("thresholds", f"give {count}: one fewer than `lengths`.")
        self.add("steps", Steps(frames.shaped((1,)), self.hop, config.lengths, thresholds), self.change)


class Steps(Decision):
    thresholds: Tensor

    def __init__(self, change: ag.Spec, hop: int, lengths: tuple[ag.Duration, ...], thresholds: Any) -> None:
        super().__init__(change, hop, hop, lengths)
        self.register_buffer("thresholds", torch.tensor(thresholds, dtype=torch.float32), persistent=False)

    def compute(self, frames: Tensor) -> Tensor:
        return self.one_hot((self.windows(frames).amax(3) < self.thresholds).sum(2))


class FixedContext(Selector):
    """Always the same length: the baseline for the other selectors."""

    @attrs.frozen
    class Config(Choosing):
        length: ag.Duration | None = ag.option(None, "By default, the longest of `lengths`.")

    def __init__(self, config: Config, frames: ag.Spec, change: ag.Spec | None = None) -> None:
        super().__init__(config, frames, change)
        self.add("always", Always(frames, self.hop, self.hop, (config.length or config.lengths[-1],)), "input")


class Always(Decision):
    def compute(self, frames: Tensor) -> Tensor:
        return torch.ones_like(frames.flatten(2)[:, :: self.hop, :1])
