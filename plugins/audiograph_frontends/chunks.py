"""Cutting a step's samples into rows for a matrix product, whatever their number."""

from torch import Tensor
from torch.nn.functional import pad


def in_chunks(samples: Tensor, size: int) -> Tensor:
    """`[batch, chunks, size]`, with zeros after the samples."""
    count = samples.shape[1] // size + 2  # never 1, which an export would take for a constant
    return pad(samples, (0, count * size - samples.shape[1])).unflatten(1, (count, size))
