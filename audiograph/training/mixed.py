"""Training in bfloat16 where a node allows it, and in float32 everywhere else."""

import torch
from torch import Tensor

from audiograph.graph.block import Part
from audiograph.graph.node import Inputs, State
from audiograph.graph.steppers import step_in_pieces


def step_mixed(part: Part, inputs: Inputs, state: State) -> tuple[Tensor, State]:
    if not part.node.mixed_precision:
        return step_in_pieces(part, Inputs(tuple(port.float() for port in inputs.ports), inputs.span), state)
    # A float32 state would widen the frames that it is joined to.
    state = tuple(tensor.to(inputs.frames) if tensor.dtype == torch.float32 else tensor for tensor in state)
    with torch.autocast(inputs.frames.device.type, torch.bfloat16, cache_enabled=False):
        return step_in_pieces(part, inputs, state)
