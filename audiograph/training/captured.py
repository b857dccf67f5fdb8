"""Replaying a training step's forward and backward passes as CUDA graphs, which saves launching each kernel."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from audiograph.core.frames import Frames
from audiograph.graph.plan import Plan
from audiograph.graph.steppers import Stepper
from audiograph.runtime.offline import TrainingPass, real_frames, step_samples

Replay = Callable[..., Any]
log = logging.getLogger(__name__)


class Pass(nn.Module):
    """A plan over whole crops, as a function of tensors alone."""

    def __init__(self, plan: Plan, batch: int, device: torch.device, stepper: Stepper) -> None:
        super().__init__()
        self.plan, self.state, self.stepper = plan, plan.initial_state(batch, device), stepper
        self.nodes = nn.ModuleList(part.node for part in plan.parts)

    def forward(self, samples: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.plan.step(samples, self.state, 0, lengths, self.stepper)[0])


class CapturedPass(TrainingPass):
    """A replay overwrites what the last one kept for its backward pass, so each call in a step has its own."""

    def __init__(self, stepper: Stepper) -> None:
        super().__init__(stepper)
        self._passes: dict[object, Replay] = {}
        self._calls = 0

    def next_step(self) -> None:
        self._calls = 0

    def run(self, plan: Plan, waveforms: Tensor, lengths: Sequence[int]) -> dict[str, Frames]:
        if waveforms.requires_grad or not torch.is_grad_enabled():
            return super().run(plan, waveforms, lengths)
        # A capture has one shape, and reads the lengths from a tensor.
        samples = step_samples(plan, waveforms, lengths, 0, plan.blocks(waveforms.shape[1]) * plan.block)
        counts = torch.tensor(lengths, device=samples.device)
        self._calls += 1
        key = self._calls, plan, samples.shape
        if key not in self._passes:
            whole = Pass(plan, len(samples), samples.device, self.stepper)
            self._passes[key] = _captured(whole, samples.clone(), counts.clone())
        with torch.cuda.device(samples.get_device()):
            return real_frames(plan, self._passes[key](samples, counts), lengths)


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
