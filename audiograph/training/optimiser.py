"""One stage's optimiser: AdamW, with Muon for the hidden matrices if the stage asks for it."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from audiograph.pipeline.recipe import StageSettings
from audiograph.runtime.graph import Graph

_LEAST_SIDE = 24  # a first layer or a depthwise kernel is thinner, and has little to orthogonalise
_MOMENTUM = 0.9
_MOST_NORM = 5.0
_LEAST_RMS = 0.01  # so that a tensor of zeros still moves


class Optimiser:
    """Freezes what the stage freezes, and steps the other `weights`. Those that were `loaded` are tuned."""

    def __init__(
        self, graph: Graph, weights: Mapping[str, Tensor], settings: StageSettings, mixed: bool, loaded: Collection[str]
    ) -> None:
        self.weights = weights
        groups: dict[tuple[bool, float, float, str], list[Tensor]] = {}
        for name, weight in weights.items():
            around = [".".join(name.split(".")[:n]) for n in range(name.count("."), 0, -1)]
            weight.requires_grad_(not set(around) & {*settings.freeze, *graph.frozen})
            weight.grad = None
            rates = [settings.node_lr[part] for part in around if part in settings.node_lr]
            tuned = settings.tune_lr is not None and name in loaded and not rates
            rate = (settings.tune_lr or 0) if tuned else [*rates, settings.lr][0]
            hidden = (
                weight.ndim > 1
                and min(weight.flatten(1).shape) >= _LEAST_SIDE
                and around[-1] not in graph.pipeline.heads
            )
            if weight.requires_grad:
                key = hidden and settings.optimizer == "muon", rate, settings.weight_decay * (weight.ndim > 1)
                groups.setdefault((*key, name if tuned else ""), []).append(weight)
        if not groups:
            raise graph.pipeline.places.error(("train", "freeze"), "everything is frozen, so nothing can learn.")
        self._parts = [
            Muon(own, rate, decay, torch.bfloat16 if mixed else torch.float32)
            if muon
            else torch.optim.AdamW(own, rate, weight_decay=decay, fused=True)
            for (muon, rate, decay, _), own in groups.items()
        ]
        self._relative = [bool(name) for *_, name in groups]
        self._states = {weight: part.state for part in self._parts for weight in part.param_groups[0]["params"]}

    def step(self, factor: float) -> None:
        """Follow the weights' gradients. `factor` scales every learning rate."""
        nn.utils.clip_grad_norm_(self.weights.values(), _MOST_NORM)
        for part, relative in zip(self._parts, self._relative, strict=True):
            (group,) = part.param_groups
            size = max(group["params"][0].detach().square().mean().sqrt().item(), _LEAST_RMS) if relative else 1
            group["lr"] = part.defaults["lr"] * factor * size
            part.step()
            part.zero_grad()

    def moments(self) -> dict[str, Tensor]:
        stepped = {name: self._states[weight][weight] for name, weight in self.weights.items() if weight.requires_grad}
        return {f"{name}/{key}": value for name, state in stepped.items() for key, value in state.items()}

    def restore(self, moments: Mapping[str, Tensor]) -> None:
        for key, value in moments.items():
            name, _, moment = key.rpartition("/")
            weight = self.weights[name]
            self._states[weight][weight][moment] = value.to(weight.device)


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised Nesterov momentum, scaled to the size of AdamW's step.

    torch's own takes no kernels, and always computes in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, weights: list[Tensor], lr: float, decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights, {"lr": lr})
        self.decay, self.dtype = decay, dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonal(weight.grad.lerp(momentum, _MOMENTUM).flatten(1).to(self.dtype))
            size = 0.2 * math.sqrt(max(update.shape))
            weight.mul_(1 - rate * self.decay).add_(update.reshape(weight.shape), alpha=-rate * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz rounds, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
