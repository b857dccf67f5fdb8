"""Recursive filters, run as matrix products over chunks of samples."""

from typing import Literal

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

import audiograph as ag
from audiograph_frontends.chunks import in_chunks
from audiograph_frontends.scales import Array, require_audio
from audiograph_frontends.systems import System, butterworth, warped, weighting

_CHUNK = 64  # samples
_NEGLIGIBLE = 1e-18  # dropped, since products of smaller numbers end as subnormals, which are slow
_LOWEST_WEIGHTED_RATE = 4000


class Filter(ag.Node):
    """A causal filter from audio to audio: Butterworth's, as in `scipy.signal.butter`, or a weighting of IEC 61672."""

    @attrs.frozen
    class Config:
        kind: Literal["lowpass", "highpass", "bandpass", "bandstop", "a_weighting", "c_weighting"] = ag.option(
            "highpass", "What it lets through."
        )
        cutoff: float | tuple[float, ...] | None = ag.option(
            None, "Where the gain is -3 dB, in Hz; `[low, high]` for a band. A weighting has none.", low=0.01
        )
        order: int = ag.option(4, "Each adds 6 dB an octave to the slope.", low=1, high=16)

    within: Tensor  # from a chunk's samples to its output
    entering: Tensor  # from a chunk's samples to the state after it
    leaving: Tensor  # from the state before a chunk to its output
    powers: Tensor  # from a state to the one 0, 1, 2 ... samples later
    leaps: Tensor  # from a state to the one 1, 2, 4 ... chunks later

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        require_audio(audio)
        super().__init__(config, audio)
        a, b, c, d = _design(config, audio.sample_rate).digital()
        powers = np.stack([np.linalg.matrix_power(a, n) for n in range(_CHUNK + 1)])
        response = np.r_[d, c @ powers[:-2] @ b]
        sample = np.arange(_CHUNK)
        leaps = [powers[-1].T]
        while np.abs(leaps[-1]).max() > _NEGLIGIBLE and len(leaps) < 32:
            leaps.append(leaps[-1] @ leaps[-1])
        self._keep("within", np.triu(response[sample - sample[:, None]]), torch.float32)
        self._keep("entering", (powers[:-1] @ b)[::-1], torch.float32)
        self._keep("leaving", (c @ powers[:-1]).T, torch.float32)
        # In float32, the state of a filter with a long memory would drift with the size of the steps.
        self._keep("powers", powers.transpose(0, 2, 1), torch.float64)
        self._keep("leaps", np.stack(leaps), torch.float64)

    def _keep(self, name: str, values: Array, dtype: torch.dtype) -> None:
        values = np.where(np.abs(values) > _NEGLIGIBLE, values, 0)
        self.register_buffer(name, torch.tensor(values, dtype=dtype).contiguous(), persistent=False)

    def initial_state(self, batch: int) -> ag.State:
        return (torch.zeros(batch, len(self.leaving), dtype=torch.float64),)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        samples = inputs.frames
        count = samples.shape[1]
        chunks = in_chunks(samples, _CHUNK)
        # The state before each chunk, by a doubling scan: each round sums twice as many of the earlier chunks.
        states = torch.cat([state[0][:, None], (chunks @ self.entering).double()[:, :-1]], 1)
        for depth, leap in enumerate(self.leaps[: (inputs.span.most // _CHUNK).bit_length()]):
            states = states + pad(states @ leap, (0, 0, 2**depth, 0))[:, : -(2**depth)]
        output = (chunks @ self.within).add_(states.float() @ self.leaving)
        # The last whole chunk ends `rest` samples before the step does.
        rest = torch.full((1,), count % _CHUNK, device=samples.device)
        is_rest = torch.arange(_CHUNK, 0, -1, device=samples.device) <= rest
        last = pad(samples[:, -_CHUNK:], (_CHUNK, 0))[:, -_CHUNK:] * is_rest
        after = states[:, -2] @ self.powers.index_select(0, rest)[0] + (last @ self.entering).double()
        return output.flatten(1).narrow(1, 0, count), (after,)


def _design(config: Filter.Config, rate: int) -> System:
    cutoffs = np.ravel(config.cutoff or ()).tolist()
    if config.kind.endswith("weighting"):
        if cutoffs:
            raise ag.OptionError("cutoff", "a weighting has none. Leave it out.")
        if rate < _LOWEST_WEIGHTED_RATE:
            raise ag.OptionError("input", f"a weighting needs a sample rate of {_LOWEST_WEIGHTED_RATE} Hz or more.")
        return weighting(config.kind[0].upper(), rate)
    is_band = config.kind.startswith("band")
    if is_band and (len(cutoffs) != 2 or cutoffs[0] >= cutoffs[1]):
        raise ag.OptionError("cutoff", f"a {config.kind} needs a low and a high one, as in `cutoff: [300, 3400]`.")
    if not is_band and len(cutoffs) != 1:
        raise ag.OptionError("cutoff", f"a {config.kind} needs one, in Hz, as in `cutoff: 100`.")
    if cutoffs[-1] >= rate / 2:
        raise ag.OptionError("cutoff", f"{cutoffs[-1]:g} Hz must be below half the sample rate, {rate / 2:g} Hz.")
    system = butterworth(config.order)
    if config.kind in ("highpass", "bandstop"):
        system = system.mirrored()
    edges = [warped(cutoff, rate) for cutoff in cutoffs]
    return system.between(*edges) if is_band else system.scaled(*edges)
