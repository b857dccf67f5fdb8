"""Batch normalisation that ignores padding."""

import torch
from torch import Tensor, nn

from audiograph.graph.span import Span


class MaskedBatchNorm(nn.BatchNorm1d):
    """Normalises the last axis of `[batch, frames, ..., channels]` by statistics of the valid frames."""

    def forward(self, values: Tensor, span: Span) -> Tensor:  # type: ignore[override]
        if not self.training:
            assert self.running_mean is not None and self.running_var is not None
            scale = self.weight * torch.rsqrt(self.running_var + self.eps)
            return torch.addcmul(self.bias - self.running_mean * scale, values, scale)
        rows = values.flatten(0, 1)
        kept = span.valid.flatten().nonzero()[:, 0]
        valid = rows.index_select(0, kept)
        if valid.numel() > self.num_features:  # one value has no variance
            valid = super().forward(valid.view(-1, self.num_features)).view_as(valid)
        return torch.zeros_like(rows).index_copy_(0, kept, valid).view(values.shape)
