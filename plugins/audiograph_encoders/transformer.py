from typing import Literal

import attrs
import torch
from torch import Tensor, nn

import audiograph as ag
from audiograph_encoders.attention import HIDDEN, Attention, hide
from audiograph_encoders.contexts import as_bias, context_lengths, within
from audiograph_encoders.linear import MOST_WIDTH, Linear
from audiograph_encoders.window import WindowEncoder


class Transformer(ag.Block):
    """Pre-norm attention blocks with relative positions, so that the time since the start has no effect.

    `cached` gives every frame, and keeps the keys and values of the last `context`. `window` encodes the last
    `context` anew every `hop`, and gives its mean. `whole` also sees the future, and cannot stream.
    A selector on the port `context` picks the length in the first two modes.
    """

    @attrs.frozen
    class Config:
        blocks: int = ag.option(2, "Attention blocks.", low=1, high=64)
        width: int = ag.option(160, "Features in and between the blocks.", low=1, high=MOST_WIDTH)
        heads: int = ag.option(4, "Attention heads; must divide `width`.", low=1)
        feed_forward: int | None = ag.option(None, "By default 4 times `width`; 0 for none.", low=0, high=2**14)
        context: ag.Duration = ag.option(ag.Duration("2s"), "How far each block looks back, its frame included.")
        mode: Literal["cached", "window", "whole"] = ag.option("cached", "See above.")
        hop: ag.Duration = ag.option(ag.Duration("100ms"), "The time between outputs, in `window` mode.")
        positions: Literal["relative", "sinusoidal", "learned"] = ag.option("relative", "Others need `window` mode.")
        dropout: float = ag.option(0.0, "On each block's two branches, in training.", low=0, high=1, retrain=False)

    def __init__(self, config: Config, frames: ag.Spec, context: ag.Spec | None = None) -> None:
        super().__init__(config, frames, context=context)
        self.add("embed", Linear(Linear.Config(config.width), frames))
        if config.width % config.heads:
            raise ag.OptionError("heads", f"{config.heads} does not divide `width`, which is {config.width}.")
        if config.positions != "relative" and config.mode != "window":
            raise ag.OptionError("positions", "positions within a window need `mode: window`.")
        if context is not None and config.mode == "whole":
            raise ag.OptionError("mode", "`whole` takes no selector.")
        lengths = context_lengths(frames, config.context, context, "context")
        hidden = 4 * config.width if config.feed_forward is None else config.feed_forward
        blocks = [Attention(config.width, config.heads, hidden, config.dropout) for _ in range(config.blocks)]
        control = ("context",) if context else ()
        if config.mode == "window":
            window = WindowEncoder(self.output, blocks, lengths, frames.frames(config.hop), config.positions)
            self.add("window", window, self.last, *control)
            return
        for index, block in enumerate(blocks, 1):
            node = (
                CachedBlock(self.output, block, lengths) if config.mode == "cached" else WholeBlock(self.output, block)
            )
            self.add(f"block{index}", node, self.last, *control)
        self.add("norm", LayerNorm(None, self.output))


class CachedBlock(ag.Node):
    mixed_precision = True
    lengths: Tensor

    def __init__(self, frames: ag.Spec, attention: Attention, lengths: list[int]) -> None:
        super().__init__(None, frames)
        self.attention, self.past = attention, max(lengths) - 1
        self.register_buffer("lengths", torch.tensor(lengths), persistent=False)

    def initial_state(self, batch: int) -> ag.State:
        shape = (batch, self.attention.heads, self.past, self.input.features // self.attention.heads)
        return (torch.zeros(shape), torch.zeros(shape)) if self.past else ()

    def cap(self, batch: int) -> int:
        return max(128, self.past)  # every frame of a step is scored against all of its keys

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        frames, keys, values = self.attention(inputs.frames, self._bias(inputs), state)
        return frames, (keys[:, :, -self.past :], values[:, :, -self.past :]) if self.past else ()

    def _bias(self, inputs: ag.Inputs) -> Tensor:
        """`[batch, heads, queries, keys]`. Hides the future, the far past, and what precedes the recording."""
        span = inputs.span
        distance = self.attention.distances(span.frames, self.past)
        bias = torch.where((distance >= 0) & (distance <= self.past), -self.attention.slopes * distance, HIDDEN)
        for decisions in inputs.ports[1:]:
            bias = bias + as_bias(within(decisions, self.lengths, distance))[:, None]
        return bias + hide(span.index[:, :1, None, None] >= distance[:1])


class WholeBlock(ag.Node):
    whole_clip = mixed_precision = True

    def __init__(self, frames: ag.Spec, attention: Attention) -> None:
        super().__init__(None, frames)
        self.attention = attention

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        if inputs.span.frames > 2**14:
            raise ag.InputError(f"`mode: whole` takes at most {2**14} frames. Use `cached` for long recordings.")
        bias = -self.attention.slopes * self.attention.distances(inputs.span.frames).abs()
        return self.attention(inputs.frames, bias + hide(inputs.valid)[:, None, None])[0], state


class LayerNorm(ag.Pointwise):
    def __init__(self, config: None, frames: ag.Spec) -> None:
        super().__init__(config, frames)
        self.norm = nn.LayerNorm(list(frames.shape))

    def compute(self, frames: Tensor) -> Tensor:
        return self.norm(frames)
