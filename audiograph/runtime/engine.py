"""What steps the slots of live streams: PyTorch here, or ONNX Runtime in `compiled`."""

from collections.abc import Sequence
from typing import Any

import torch

from audiograph.core.ends import Samples
from audiograph.graph.plan import Plan


class Engine:
    """Steps a plan with PyTorch. A state is a list of batch-first arrays, of the engine's own kind."""

    compiled = False

    def __init__(self, plan: Plan, device: torch.device, description: str = "PyTorch") -> None:
        self.plan, self.device, self.description = plan, device, description

    def initial_state(self, batch: int) -> list[Any]:
        return [part.clone() for part in self.plan.initial_state(batch, self.device)]

    def step(self, samples: Samples, state: list[Any], done: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        """Step rows whose end is not in sight. `done` counts each row's earlier blocks."""
        return self.eager_step(samples, state, done, None)

    @torch.no_grad()
    def eager_step(
        self, samples: Samples, state: list[Any], done: Sequence[int], length: int | None
    ) -> tuple[list[Samples], list[Any]]:
        start = done[0] if len(set(done)) == 1 else torch.tensor(done, device=self.device)
        tensors = tuple(torch.as_tensor(part) for part in state)
        outputs, after = self.plan.step(torch.from_numpy(samples).to(self.device), tensors, start, length)
        # Copies: a view would keep a whole block alive, and could be shared with an output.
        return [output.cpu().numpy() for output in outputs], [part.clone() for part in after]
