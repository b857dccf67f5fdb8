"""A batch of whole recordings: a fresh state, and the plan's step over bounded blocks."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from audiograph.core.errors import AudiographError
from audiograph.core.results import Frames
from audiograph.core.samples import LOUDEST, silence_bad
from audiograph.graph.plan import Plan
from audiograph.graph.span import Count, Span
from audiograph.runtime.captured import Captures

STEP_SAMPLES = 2**18  # over all rows: small enough for the CPU's cache, large enough to hide Python
_LEAST_ROW_SAMPLES = 2**14


def run_offline(
    plan: Plan,
    waveforms: Tensor,
    lengths: Sequence[int],
    one_step: bool,
    given: Mapping[str, Tensor] | None = None,
    captures: Captures | None = None,
) -> dict[str, Frames]:
    # A capture has one shape, and reads the lengths from a tensor.
    batch, longest = len(lengths), waveforms.shape[1] if captures else max(lengths)
    ragged = min(lengths) < longest or bool(captures)
    length: Count = torch.tensor(lengths, device=waveforms.device) if ragged else longest
    total = plan.blocks(longest)
    per_row = max(STEP_SAMPLES // batch, _LEAST_ROW_SAMPLES) * (1 if waveforms.is_cpu else 64)
    whole = one_step or given or plan.whole_clip
    steps = 1 if whole else max(1, total * plan.block // per_row)
    if ragged and not whole:
        total = steps * _rounded_up(-(-total // steps))
    size = -(-total // steps) * plan.block

    state = () if captures else plan.initial_state(batch, waveforms.device)
    pieces: list[Sequence[Tensor]] = []
    for first in range(0, total * plan.block, size):
        frames = min(size, total * plan.block - first)
        samples = waveforms[:, first : min(first + frames, longest)]
        if samples.shape[1] < frames:
            samples = pad(samples, [0, 0] * (samples.ndim - 2) + [0, frames - samples.shape[1]])
        if first + frames > min(lengths) and ragged:
            samples = _without_padding(samples, [max(0, each - first) for each in lengths])
        samples = _without_bad(samples, first, plan)
        if captures:
            pieces.append(captures(plan, samples, torch.as_tensor(length)))
        else:
            outputs, state = plan.step(samples, state, first // plan.block, length, given=given)
            pieces.append(outputs)

    counts = {samples: plan.lengths(samples) for samples in set(lengths)}
    results = {}
    for index, name in enumerate(plan.outputs):
        edge, own = plan.edges[name], [counts[samples][index] for samples in lengths]
        values = pieces[0][index] if len(pieces) == 1 else torch.cat([piece[index] for piece in pieces], 1)
        values = values[:, edge.delay : edge.delay + max(own)]
        if min(own) < max(own) and name != plan.source:
            values = _without_padding(values, own)
        results[name] = Frames(values, edge.spec, own, [0] * batch)
    return results


def _rounded_up(blocks: int) -> int:
    """To one of four sizes an octave: torch builds and keeps a convolution kernel for each shape that it meets."""
    unit = 1 << max(0, blocks.bit_length() - 3)
    return -(-blocks // unit) * unit


def _without_padding(values: Tensor, counts: Sequence[int]) -> Tensor:
    (batch, frames), device = values.shape[:2], values.device
    if values.requires_grad or not values.is_cpu:
        return Span(0, torch.tensor(counts, device=device), frames, frames, batch, device).clear(values)
    rows = values.clone()  # on a CPU, far faster than a mask over every sample
    for row, count in zip(rows, counts, strict=True):
        row[count:] = 0
    return rows


def _without_bad(samples: Tensor, first: int, plan: Plan) -> Tensor:
    flat = samples.detach().reshape(-1)
    if torch.dot(flat, flat).item() <= LOUDEST**2:  # one pass, which NaN fails, and in which nothing cancels
        return samples
    for row, values in enumerate(samples.detach().cpu().numpy()):
        silence_bad(values, plan.edges[plan.source].spec.sample_rate, first, f"row {row}")
    return torch.where(samples.abs() <= LOUDEST, samples, 0.0)


def row_lengths(waveforms: Tensor, lengths: Tensor | Sequence[int] | None, shape: tuple[int, ...]) -> list[int]:
    if waveforms.ndim < 2 or waveforms.shape[2:] != shape or not len(waveforms):
        raise AudiographError(f"Waveforms are [batch, samples], not {list(waveforms.shape)}. For one: x[None].")
    if not waveforms.is_floating_point():
        raise AudiographError(f"Samples are floats from -1 to 1, not {waveforms.dtype}. Divide by full scale.")
    batch, samples = waveforms.shape[:2]
    if lengths is None:
        return [samples] * batch
    given = torch.as_tensor(lengths)
    if given.shape != (batch,) or given.is_floating_point() or given.min() < 0 or given.max() > samples:
        raise AudiographError(f"`lengths` must be {batch} whole numbers of samples, each from 0 to {samples}.")
    return given.tolist()
