"""The base of nodes that change audio through its short-time spectrum."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from audiograph.core.errors import OptionError
from audiograph.core.spec import Spec
from audiograph.graph.dft import Rfft
from audiograph.graph.limits import MOST_WINDOW_VALUES, require_within
from audiograph.graph.node import Inputs, Node, State, Timing
from audiograph.graph.span import Count


class OverlapAdd(Node):
    """Audio in, and audio out at the same times and of the same length. Write `compute`, which changes spectra.

    A frame has `size` samples, which is a multiple of `hop` and at least twice it. `compute` also gets the `context`
    frames before those that it gives. If it changes nothing, the output is the input.
    """

    taper: Tensor
    synthesis: Tensor

    def __init__(self, config: Any, audio: Spec, *, size: int, hop: int, context: int = 0) -> None:
        if not audio.is_audio:
            raise OptionError("input", "it reads audio, not frames. Name the source as its input.")
        if hop < 1 or size < 2 * hop or size % hop or context < 0:
            raise ValueError(f"`size` must be 2 or more whole hops and context >= 0, not {size}, {hop} and {context}.")
        require_within(size * (size // hop + context), MOST_WINDOW_VALUES, "values in a window")
        super().__init__(config, audio, timing=Timing(hop, hop, size - hop, together=True))
        self.size, self.hop, self.context = size, hop, context
        taper = torch.sin(torch.pi * (torch.arange(size, dtype=torch.float64) + 0.5) / size)
        self.register_buffer("taper", taper.float(), persistent=False)
        # Overlapping, the squares of this taper sum to half the number of hops in it.
        self.register_buffer("synthesis", (taper * 2 * hop / size).float(), persistent=False)
        self.rfft = Rfft(size)

    def compute(self, spectra: Tensor) -> Tensor:
        """Maps `[batch, context + n, size // 2 + 1, 2]`, real and imaginary parts, to the last n frames' new spectra.

        Frames before the start of the recording are zero.
        """
        raise NotImplementedError

    def length(self, frames: Count) -> Count:
        return frames

    def cap(self, batch: int) -> int:
        return max(4, self.context, 2**18 // (batch * self.size))

    def initial_state(self, batch: int) -> State:
        """The samples that the next frame shares, the sums that it adds to, and the context."""
        overlap = self.size - self.hop
        earlier = [torch.zeros(batch, self.context, self.size // 2 + 1, 2)] if self.context else []
        return torch.zeros(batch, overlap), torch.zeros(batch, overlap), *earlier

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        shared, unfinished, *earlier = state
        overlap = self.size - self.hop
        samples = torch.cat([shared, inputs.frames], 1)
        spectra = self.rfft(samples.unfold(1, self.size, self.hop) * self.taper)
        if self.context:
            spectra = torch.cat([*earlier, spectra], 1)
            earlier = [spectra[:, -self.context :]]
        frames = self.rfft.inverse(self.compute(spectra)) * self.synthesis
        # What `compute` makes of the silence before the start would depend on the delay of earlier nodes.
        started = inputs.span.index[:, :: self.hop, None] >= 0
        total = pad(unfinished, (0, inputs.frames.shape[1]))
        for number, part in enumerate(torch.where(started, frames, 0.0).split(self.hop, 2)):
            total = total + pad(part.flatten(1), (number * self.hop, overlap - number * self.hop))
        return total[:, :-overlap], (samples[:, -overlap:], total[:, -overlap:], *earlier)
