"""One stage's optimiser: AdamW, with Muon for the hidden matrices if the stage asks for it."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from audiograph.pipeline.recipe import StageSettings
from audiograph.runtime.graph import Graph

_LEAST_SIDE = 24  # a first layer or a depthwise kernel is thinner, and has little to orthogonalise
_SMALL = 256, 2048  # on a GPU, padding such matrices to one shape costs less than a kernel for each
_MOMENTUM = 0.9
_MOST_NORM = 5.0
_FAINT = 1e-12  # of a gradient: far below what moves a weight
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
        kinds: dict[bool, list[dict[str, Any]]] = {}
        for (muon, rate, decay, alone), own in groups.items():
            group = {"params": own, "rate": rate, "weight_decay": decay, "tuned": bool(alone)}
            kinds.setdefault(muon, []).append(group)
        dtype = torch.bfloat16 if mixed else torch.float32
        self._parts = [Muon(own, dtype) if muon else torch.optim.AdamW(own, fused=True) for muon, own in kinds.items()]
        self._groups = [group for part in self._parts for group in part.param_groups]
        self._states = {w: part.state for part in self._parts for group in part.param_groups for w in group["params"]}

    @torch.no_grad()
    def step(self, factor: Tensor) -> None:
        """Follow the weights' gradients. `factor` scales every learning rate, and is on the weights' device."""
        nn.utils.clip_grad_norm_(self.weights.values(), _MOST_NORM)
        for group in self._groups:
            weight = group["params"][0]
            size = (weight.norm() / math.sqrt(weight.numel())).clamp(min=_LEAST_RMS) if group["tuned"] else 1
            group["lr"] = factor * (group["rate"] * size)
            group["capturable"] = factor.is_cuda and torch.cuda.is_current_stream_capturing()
        for part in self._parts:
            part.step()
            part.zero_grad()

    @torch.no_grad()
    def forget_faint(self) -> None:
        """The moments of a unit that has died fade into subnormal numbers, which can halve a CPU's speed."""
        for name, moment in self.moments().items():
            moment.masked_fill_(moment.abs() < _FAINT ** (2 if name.endswith("_sq") else 1), 0)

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

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {})
        self.dtype = dtype
        self._group_of = {weight: group for group in self.param_groups for weight in group["params"]}

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        stacks: dict[object, list[Tensor]] = {}
        for weight in self._group_of:
            if weight.grad is not None:
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                rows, columns = _wide(weight).shape
                padded = not weight.is_cpu and rows <= _SMALL[0] and columns <= _SMALL[1]
                stacks.setdefault(None if padded else (rows, columns), []).append(weight)
        for group in self.param_groups:
            if group["weight_decay"] and (used := [weight for weight in group["params"] if weight.grad is not None]):
                torch._foreach_mul_(used, 1 - group["lr"] * group["weight_decay"])
        for weights in stacks.values():
            self._step_together(weights)

    def _step_together(self, weights: list[Tensor]) -> None:
        """As one stack of matrices. Zeros around a matrix do not change its result."""
        gradients: Any = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        matrices = [_wide(each) for each in torch._foreach_lerp(gradients, momenta, _MOMENTUM)]
        rows, columns = (max(each.shape[axis] for each in matrices) for axis in (0, 1))
        stack = weights[0].new_zeros(len(weights), rows, columns, dtype=self.dtype)
        for place, matrix in zip(stack, matrices, strict=True):
            place[: matrix.shape[0], : matrix.shape[1]] = matrix
        for weight, place, matrix in zip(weights, _orthogonal(stack), matrices, strict=True):
            update = place[: matrix.shape[0], : matrix.shape[1]]
            update = update if len(update) == len(weight) else update.T
            rate = torch.as_tensor(self._group_of[weight]["lr"])
            weight.addcmul_(update.reshape(weight.shape), rate, value=-0.2 * math.sqrt(matrix.shape[1]))


def _wide(weight: Tensor) -> Tensor:
    matrix = weight.flatten(1)
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def _orthogonal(stack: Tensor) -> Tensor:
    """Five Newton-Schulz rounds, which bring every singular value of each wide matrix near 1."""
    stack = stack / stack.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    # Rounds that share a Gram matrix need only its short side, but bfloat16 would lose its small values.
    together = stack.dtype == torch.float32 and stack.shape[2] > 1.5 * stack.shape[1]
    for rounds in (5,) if together else (1,) * 5:
        stack = _rounds(stack @ stack.mT, rounds) @ stack
    return stack


def _rounds(gram: Tensor, count: int) -> Tensor:
    """What so many rounds multiply a matrix by, given its Gram matrix."""
    factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
    factor.diagonal(dim1=1, dim2=2).add_(3.4445)
    return factor if count == 1 else _rounds(factor @ gram @ factor, count - 1) @ factor
