"""Reading a selector's decisions as lengths of context."""

import torch
from torch import Tensor

import audiograph as ag
from audiograph_encoders.attention import HIDDEN

MOST_CONTEXT = 8192


def context_lengths(frames: ag.Spec, fixed: ag.Duration, context: ag.Spec | None, option: str) -> list[int]:
    """In frames: one for each of the selector's choices, or else only the `fixed` one."""
    if context is not None and not context.choices:
        raise ag.OptionError("input", "the port `context` reads a selector, such as `adaptive_context`.")
    lengths = (
        [max(1, round(seconds * frames.rate)) for seconds in context.choices] if context else [frames.frames(fixed)]
    )
    if max(lengths) > MOST_CONTEXT:
        raise ag.OptionError("input" if context else option, f"a context may be at most {MOST_CONTEXT} frames.")
    return lengths


def within(decisions: Tensor, lengths: Tensor, ages: Tensor) -> Tensor:
    """`[batch, frames, ages]`: the weight of the choices that reach so far back, for `[frames, ages]` or `[ages]`."""
    return (decisions[:, :, None] * (ages[..., None] < lengths)).sum(3)


def as_bias(weights: Tensor) -> Tensor:
    return torch.where(weights > 0, weights.clamp(min=1e-12).log(), HIDDEN)
