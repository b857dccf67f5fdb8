"""Ways to call one node's step. A plan is given one, so that it need know nothing of training or tracing."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from audiograph.graph.block import Part
from audiograph.graph.node import Inputs, State

Stepper = Callable[[Part, Inputs, State], tuple[Tensor, State]]


def step_in_pieces(part: Part, inputs: Inputs, state: State) -> tuple[Tensor, State]:
    """In pieces no larger than the node's `cap`."""
    node = part.node
    cap = node.cap(inputs.span.batch)
    blocks = inputs.span.frames // node.timing.takes
    if cap is None or blocks <= cap:
        return node.step(inputs, state)
    # Equal pieces: a last piece of a few frames would cost a whole step's overhead.
    size = math.ceil(blocks / math.ceil(blocks / cap)) * node.timing.takes
    pieces = []
    for number, ports in enumerate(zip(*(port.split(size, 1) for port in inputs.ports), strict=True)):
        piece, state = node.step(Inputs(ports, inputs.span.part(number * size, ports[0].shape[1])), state)
        pieces.append(piece)
    return torch.cat(pieces, 1), state
