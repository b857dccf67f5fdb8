"""Each node here has one fault, which `check_node` must name."""

import pytest
import torch

import audiograph as ag
from audiograph.testing import CheckFailed, check_node, check_pipeline


class WrongShape(ag.Pointwise):
    def compute(self, frames):
        return frames[:, :, :1]


class KeepsStateOnItself(ag.Pointwise):
    total = 0.0

    def compute(self, frames):
        self.total += 1
        return frames + self.total


class WritesIntoItsInput(ag.Pointwise):
    def compute(self, frames):
        return frames.mul_(2)


class UsesItsNeighbours(ag.Pointwise):
    def compute(self, frames):
        return frames - frames.mean(0, keepdim=True)


class Peeks(ag.Node):
    def step(self, inputs, state):
        return torch.cat([inputs.frames[:, 1:], torch.zeros_like(inputs.frames[:, :1])], 1), state


class ForgetsBetweenSteps(ag.Node):
    def step(self, inputs, state):
        return inputs.frames.cumsum(1), state


class UsesTheFirstRowsClock(ag.Node):
    def step(self, inputs, state):
        return inputs.frames + inputs.span.index[:1, :, None], state


class NoFloor(ag.Windowed):
    def __init__(self, config, audio):
        super().__init__(config, audio, size=320, hop=160, shape=(1,))

    def compute(self, samples):
        return (
            self.windows(samples).square().sum(2, keepdim=True)
            + 1e-3 * (self.windows(samples) != 0).any(2, keepdim=True)
        ).log()


class InfiniteSlope(ag.Pointwise):
    def compute(self, frames):
        return (frames - frames.detach()).sqrt() + frames


class UnusedWeight(ag.Pointwise):
    def __init__(self, config, frames):
        super().__init__(config, frames)
        self.weight = torch.nn.Parameter(torch.ones(1))

    def compute(self, frames):
        return frames * self.weight.detach()


class LoopsOverFrames(ag.Pointwise):
    def compute(self, frames):
        return torch.stack([2 * frames[:, n] for n in range(frames.shape[1])], 1)


class ExportsSomethingElse(ag.Pointwise):
    def compute(self, frames):
        return frames + torch.compiler.is_exporting()


@pytest.mark.parametrize(
    ("node", "check"),
    [
        (WrongShape, "shapes"),
        (KeepsStateOnItself, "purity"),
        (WritesIntoItsInput, "purity"),
        (UsesItsNeighbours, "batch"),
        (Peeks, "look-ahead"),
        (ForgetsBetweenSteps, "chunking"),
        (UsesTheFirstRowsClock, "slots"),
        (NoFloor, "edge lengths"),
        (InfiniteSlope, "gradients"),
        (UnusedWeight, "gradients"),
        (LoopsOverFrames, "compiled"),
        (ExportsSomethingElse, "compiled"),
    ],
)
def test_the_fault_is_named(node, check):
    with pytest.raises(CheckFailed) as failure:
        check_node(node)
    assert failure.value.check == check


def test_reading_the_padding_is_caught():
    """The runtime hides the padding from nodes, so this fault has to be put around the graph."""
    graph = ag.load("features")
    graph.register_forward_hook(
        lambda _, given, found: found["frontend"].values.add_(0 * float(given[0].sum())) is None or found
    )
    with pytest.raises(CheckFailed) as failure:
        check_pipeline(graph, compiled=False)
    assert failure.value.check == "padding"


class TinyFloor(ag.Pointwise):
    def compute(self, frames):
        return (0 * frames + 1e-12).log()


def test_a_tiny_constant_survives_the_export():
    check_node(TinyFloor)
