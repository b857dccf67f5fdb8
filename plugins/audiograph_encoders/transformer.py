import attrs
import torch
from torch import Tensor, nn

import audiograph as ag
from audiograph_encoders.linear import MOST_WIDTH, Linear

MOST_CONTEXT = 8192
HIDDEN = -1e9  # finite, so that a frame with nothing to attend to gives no NaN


class Transformer(ag.Block):
    """Pre-norm causal attention blocks. Each caches the keys and values of its last `context`.

    Positions are a bias that falls with distance (ALiBi), so the time since the start has no effect.
    """

    @attrs.frozen
    class Config:
        blocks: int = ag.option(2, "Attention blocks.", low=1, high=64)
        width: int = ag.option(160, "Features in and between the blocks.", low=1, high=MOST_WIDTH)
        heads: int = ag.option(4, "Attention heads; must divide `width`.", low=1)
        feed_forward: int | None = ag.option(None, "By default 4 times `width`; 0 for none.", low=0, high=2**14)
        context: ag.Duration = ag.option(ag.Duration("2s"), "How far each block looks back, its frame included.")
        dropout: float = ag.option(0.0, "On each block's two branches, in training.", low=0, high=1, retrain=False)

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        super().__init__(config, frames)
        self.add("embed", Linear(Linear.Config(config.width), frames))
        if config.width % config.heads:
            raise ag.OptionError("heads", f"{config.heads} does not divide `width`, which is {config.width}.")
        if frames.frames(config.context) > MOST_CONTEXT:
            raise ag.OptionError("context", f"must be at most {MOST_CONTEXT} frames.")
        for index in range(1, config.blocks + 1):
            self.add(f"block{index}", CachedBlock(config, self.output))
        self.add("norm", LayerNorm(None, self.output))


class CachedBlock(ag.Node):
    slopes: Tensor

    def __init__(self, config: Transformer.Config, frames: ag.Spec) -> None:
        super().__init__(config, frames)
        width, heads = config.width, config.heads
        hidden = 4 * width if config.feed_forward is None else config.feed_forward
        self.past = frames.frames(config.context) - 1
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.dropout = nn.Dropout(config.dropout)
        self.feed_forward = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))
            if hidden
            else None
        )
        slopes = 2 ** (-8 * torch.arange(1, heads + 1) / heads)
        self.register_buffer("slopes", slopes[:, None, None], persistent=False)

    def initial_state(self, batch: int) -> ag.State:
        shape = (batch, self.config.heads, self.past, self.config.width // self.config.heads)
        return (torch.zeros(shape), torch.zeros(shape)) if self.past else ()

    def cap(self, batch: int) -> int:
        return max(128, self.past)  # every frame of a step is scored against all of its keys

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        frames = inputs.frames
        heads = self.project(self.norm(frames)).unflatten(2, (3 * self.config.heads, -1)).transpose(1, 2)
        queries, keys, values = heads.chunk(3, 1)
        if self.past:
            keys, values = torch.cat([state[0], keys], 2), torch.cat([state[1], values], 2)
            state = (keys[:, :, -self.past :], values[:, :, -self.past :])
        scores = (queries * queries.shape[3] ** -0.5) @ keys.transpose(2, 3) + self._bias(inputs.span)
        frames = frames + self.dropout(self.merge((scores.softmax(3) @ values).transpose(1, 2).flatten(2)))
        if self.feed_forward is not None:
            frames = frames + self.dropout(self.feed_forward(frames))
        return frames, state

    def _bias(self, span: ag.Span) -> Tensor:
        """`[batch, heads, queries, keys]`. Hides the future, the far past, and what precedes the recording."""
        keys = torch.arange(-self.past, span.frames, device=span.device)
        distance = torch.arange(span.frames, device=span.device)[:, None] - keys
        bias = torch.where((distance >= 0) & (distance <= self.past), -self.slopes * distance, HIDDEN)
        return bias + torch.where(span.index[:, :1] >= -keys, 0.0, HIDDEN)[:, None, None]


class LayerNorm(ag.Pointwise):
    def __init__(self, config: None, frames: ag.Spec) -> None:
        super().__init__(config, frames)
        self.norm = nn.LayerNorm(frames.shape)

    def compute(self, frames: Tensor) -> Tensor:
        return self.norm(frames)
