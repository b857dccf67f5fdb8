"""The Fourier transform of real frames, for nodes that must also compile."""

import math

import numpy as np
import torch
from torch import Tensor, nn


class Rfft(nn.Module):
    """`torch.fft.rfft` of the last axis, as `[..., bins, 2]`, in a form that also exports well.

    ONNX Runtime's own transform is slow, and wrong by 3e-2 at sizes that are no power of two. An export
    gets two small matrix products instead: one Cooley-Tukey step, in float64 so that it adds no error.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.columns = max(n for n in range(1, math.isqrt(size) + 1) if size % n == 0)
        self.rows = size // self.columns

    def forward(self, frames: Tensor) -> Tensor:
        if not torch.compiler.is_exporting():
            return torch.view_as_real(torch.fft.rfft(frames))
        down, twiddle, across = self._factors()
        partial = down @ frames.double().reshape(-1, self.rows, self.columns)
        turned = partial.reshape(-1, self.rows, 1, 2 * self.columns) * twiddle
        bins = (turned.reshape(-1, 4 * self.columns) @ across).float()
        bins = bins.reshape(-1, self.rows, self.columns // 2 + 1, 2).transpose(1, 2)
        return bins.reshape(*frames.shape[:-1], -1, 2)[..., : self.size // 2 + 1, :]

    def inverse(self, spectra: Tensor) -> Tensor:
        """`torch.fft.irfft` of `[..., bins, 2]`."""
        real, imaginary = spectra.unbind(-1)
        if not torch.compiler.is_exporting():
            return torch.fft.irfft(torch.complex(real, imaginary), self.size)
        # The Hartley transform is its own inverse, and follows from the forward transform.
        return self._hartley(*self(self._hartley(real, imaginary)).unbind(-1)) / self.size

    def _hartley(self, real: Tensor, imaginary: Tensor) -> Tensor:
        mirrored = slice(1, (self.size + 1) // 2)  # the other bins have no imaginary part
        lower, upper = (real - imaginary)[..., mirrored], (real + imaginary)[..., mirrored].flip(-1)
        return torch.cat([real[..., :1], lower, real[..., mirrored.stop :], upper], -1)

    def _factors(self) -> list[Tensor]:
        """Sample `columns * r + c` meets bin `k + rows * m`: sum over r for each k, turn, and sum over c."""
        k, c = np.arange(self.rows), np.arange(self.columns)
        down = np.exp(-2j * np.pi * np.outer(k, k) / self.rows)
        twiddle = np.tile(np.exp(-2j * np.pi * np.outer(k, c) / self.size), 2)
        across = np.exp(-2j * np.pi * np.outer(c, c[: self.columns // 2 + 1]) / self.columns)
        factors = (
            np.stack([down.real, down.imag], 1).reshape(-1, self.rows),
            np.stack([twiddle.real, twiddle.imag], 1),
            # The four products of real and imaginary parts are summed with their signs here.
            np.concatenate([across, 1j * across, 1j * across, -across]).view(np.float64),
        )
        return [torch.from_numpy(factor) for factor in factors]
