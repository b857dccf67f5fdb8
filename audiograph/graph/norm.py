"""Batch normalisation that ignores padding."""

import torch
from torch import Tensor, nn

from audiograph.graph.span import Span


class MaskedBatchNorm(nn.BatchNorm1d):
    """Normalises the last axis of `[batch, frames, ..., channels]` by statistics of the valid frames."""

    running_mean: Tensor
    running_var: Tensor
    momentum: float

    def forward(self, values: Tensor, span: Span) -> Tensor:  # type: ignore[override]
        """Call it as `norm(values, inputs.span)` in a node's `step`."""
        if not self.training:
            scale = self.weight * torch.rsqrt(self.running_var + self.eps)
            return torch.addcmul(self.bias - self.running_mean * scale, values, scale)
        return self._gathered(values, span) if values.is_cpu else self._masked(values, span)

    def _gathered(self, values: Tensor, span: Span) -> Tensor:
        rows = values.flatten(0, 1)
        kept = span.valid.flatten().nonzero()[:, 0]
        valid = rows.index_select(0, kept)
        if valid.numel() > self.num_features:  # one value has no variance
            valid = super().forward(valid.view(-1, self.num_features)).view_as(valid)
        return torch.zeros_like(rows).index_copy_(0, kept, valid).view(values.shape)

    def _masked(self, values: Tensor, span: Span) -> Tensor:
        """With shapes that do not depend on the lengths, so that nothing waits for the GPU."""
        axes = tuple(range(values.ndim - 1))
        count = span.valid.sum() * (values[0, 0].numel() // self.num_features)
        mean = span.clear(values).sum(axes, dtype=torch.float32) / count.clamp(min=1)
        centred = span.clear(values - mean)
        squares = centred.square().sum(axes)
        share = self.momentum * (count > 1)
        self.running_mean.lerp_(mean.detach(), share)
        self.running_var.lerp_(squares.detach() / (count - 1).clamp(min=1), share)
        scale = self.weight * torch.rsqrt(squares / count.clamp(min=1) + self.eps)
        return torch.addcmul(self.bias, centred, scale).to(values.dtype)
