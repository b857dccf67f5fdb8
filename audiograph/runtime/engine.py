"""What steps the slots of live streams: PyTorch here, or ONNX Runtime in `compiled`."""

from collections.abc import Sequence
from typing import Any

import torch

from audiograph.graph.ends import Samples
from audiograph.graph.plan import Plan
from audiograph.runtime.offline import STEP_SAMPLES


class Engine:
    """Steps a plan with PyTorch. A state is a list of batch-first arrays, of the engine's own kind."""

    def __init__(self, plan: Plan, device: torch.device) -> None:
        self.plan, self.device = plan, device

    def initial_state(self, batch: int) -> list[Any]:
        return [part.clone() for part in self.plan.initial_state(batch, self.device)]

    def most_blocks(self, batch: int) -> int:
        return max(1, STEP_SAMPLES // (batch * self.plan.block))

    def step(self, samples: Samples, state: list[Any], first: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        """Step rows whose end is not in sight. `first` counts each row's earlier samples."""
        return self.eager_step(samples, state, first, None)

    @torch.no_grad()
    def eager_step(
        self, samples: Samples, state: list[Any], first: Sequence[int], length: int | None
    ) -> tuple[list[Samples], list[Any]]:
        start = first[0] if len(set(first)) == 1 else torch.tensor(first, device=self.device)
        tensors = tuple(torch.as_tensor(part) for part in state)
        outputs, after = self.plan.step(torch.from_numpy(samples).to(self.device), tensors, start, length)
        # Copies: a view would keep a whole block alive, and could be shared with an output.
        return [output.cpu().numpy() for output in outputs], [part.clone() for part in after]
