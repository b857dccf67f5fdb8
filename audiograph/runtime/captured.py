"""Replaying a training step's forward and backward passes as CUDA graphs, which saves launching each kernel."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from audiograph.graph.plan import Plan

Replay = Callable[..., Any]
log = logging.getLogger(__name__)


class Pass(nn.Module):
    """A plan over whole crops, as a function of tensors alone."""

    def __init__(self, plan: Plan, batch: int, device: torch.device) -> None:
        super().__init__()
        self.plan, self.state = plan, plan.initial_state(batch, device)
        self.nodes = nn.ModuleList(stage.node for stage in plan.stages)

    def forward(self, samples: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.plan.step(samples, self.state, 0, lengths)[0])


class Captures:
    """A replay overwrites what the last one kept for its backward pass, so each call in a step has its own."""

    def __init__(self) -> None:
        self._passes: dict[object, Replay] = {}
        self._calls = 0

    def next_step(self) -> None:
        self._calls = 0

    def __call__(self, plan: Plan, samples: Tensor, lengths: Tensor) -> Sequence[Tensor]:
        self._calls += 1
        key = self._calls, plan, samples.shape
        if key not in self._passes:
            self._passes[key] = _captured(Pass(plan, len(samples), samples.device), samples.clone(), lengths.clone())
        with torch.cuda.device(samples.get_device()):
            return self._passes[key](samples, lengths)


def _captured(whole: Pass, samples: Tensor, lengths: Tensor) -> Replay:
    # A capture that fails midway cannot be undone, so a plain pass first shows whether any node waits for the GPU.
    torch.cuda.set_sync_debug_mode("error")
    try:
        whole(samples, lengths)
    except RuntimeError as error:
        log.warning("The step is not captured, and runs as usual: %s", error)
        return whole
    finally:
        torch.cuda.set_sync_debug_mode("default")
    with torch.cuda.device(samples.get_device()):
        return torch.cuda.make_graphed_callables(whole, (samples, lengths), allow_unused_input=True)
