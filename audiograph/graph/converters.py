"""The parts that a plan adds between nodes: waiting for another branch, and holding a decision."""

from fractions import Fraction

import torch
from torch import Tensor

from audiograph.core.spec import Spec
from audiograph.graph.limits import MOST_STATE_VALUES, require_within
from audiograph.graph.node import Inputs, Node, State, Timing


class Delay(Node):
    """Makes a branch wait."""

    def __init__(self, frames: Spec, delay: int) -> None:
        require_within(delay * frames.features, MOST_STATE_VALUES, "values of state")
        super().__init__(None, frames, timing=Timing(delay=delay))

    def initial_state(self, batch: int) -> State:
        return (torch.zeros(batch, self.timing.delay, *self.input.shape),)

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        joined = torch.cat([state[0], inputs.frames], 1)
        return joined[:, : -self.timing.delay], (joined[:, -self.timing.delay :],)


class Hold(Node):
    """Gives, at each frame time of another `rate`, the latest decision."""

    def __init__(self, decisions: Spec, rate: Fraction) -> None:
        ratio = decisions.rate / rate
        super().__init__(None, decisions, timing=Timing(ratio.numerator, ratio.denominator))

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        takes, gives = self.timing.takes, self.timing.gives
        latest = torch.arange(gives, device=inputs.span.device) * takes // gives
        return inputs.frames.unflatten(1, (-1, takes)).index_select(2, latest).flatten(1, 2), state
