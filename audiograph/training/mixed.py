"""Training in bfloat16 where a node allows it, and in float32 everywhere else."""

import torch
from torch import Tensor

from audiograph.graph.block import Wired
from audiograph.graph.node import Inputs, State
from audiograph.graph.steppers import step_in_pieces


def step_mixed(stage: Wired, inputs: Inputs, state: State) -> tuple[Tensor, State]:
    if not stage.node.mixed_precision:
        return step_in_pieces(stage, Inputs(tuple(port.float() for port in inputs.ports), inputs.span), state)
    # A float32 state would widen the frames that it is joined to.
    state = tuple(part.to(inputs.frames) if part.dtype == torch.float32 else part for part in state)
    with torch.autocast(inputs.frames.device.type, torch.bfloat16, cache_enabled=False):
        return step_in_pieces(stage, inputs, state)
