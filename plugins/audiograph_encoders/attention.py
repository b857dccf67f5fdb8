"""The attention block that every Transformer here is made of."""

import torch
from torch import Tensor, nn

HIDDEN = -1e9  # finite, so that a frame with nothing to attend to gives no NaN


def hide(shown: Tensor) -> Tensor:
    return torch.where(shown, 0.0, HIDDEN)


class Attention(nn.Module):
    """Pre-norm self-attention and a feed-forward layer. Positions are a bias that falls with distance (ALiBi)."""

    slopes: Tensor

    def __init__(self, width: int, heads: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        self.feed_forward = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))
            if hidden
            else None
        )
        slopes = 2 ** (-8 * torch.arange(1, heads + 1) / heads)
        self.register_buffer("slopes", slopes[:, None, None], persistent=False)

    def distances(self, frames: int, past: int = 0) -> Tensor:
        """`[queries, keys]`: how far back each key lies."""
        device = self.slopes.device
        return torch.arange(frames, device=device)[:, None] - torch.arange(-past, frames, device=device)

    def forward(self, frames: Tensor, bias: Tensor, cache: tuple[Tensor, ...] = ()) -> tuple[Tensor, Tensor, Tensor]:
        """The new frames, and the keys and values of the cache and the frames together."""
        heads = self.project(self.norm(frames)).unflatten(2, (3 * self.heads, -1)).transpose(1, 2)
        queries, keys, values = heads.chunk(3, 1)
        if cache:
            keys, values = torch.cat([cache[0], keys], 2), torch.cat([cache[1], values], 2)
        # On a CPU, the fused kernel's backward pass is slow in bfloat16.
        if torch.compiler.is_exporting() or bias.requires_grad or (queries.is_cpu and queries.dtype == torch.bfloat16):
            mixed = ((queries * queries.shape[3] ** -0.5) @ keys.transpose(2, 3) + bias).softmax(3) @ values
        else:
            mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, bias)
        frames = frames + self.dropout(self.merge(mixed.transpose(1, 2).flatten(2)))
        if self.feed_forward is not None:
            frames = frames + self.dropout(self.feed_forward(frames))
        return frames, keys, values
