"""The optimisation loop."""

import math
from collections.abc import Callable

import numpy as np
import torch

from audiograph.data.batch import Batch
from audiograph.errors import AudiographError
from audiograph.runtime.graph import Graph
from audiograph.training.crops import Crops

_NORM_BATCHES = 30


def fit(graph: Graph, crops: Crops, report: Callable[[int, float], None]) -> None:
    recipe, registry = graph.pipeline.recipe, graph.pipeline.registry
    settings, exclusive = recipe.settings, graph.scores.exclusive
    objective = recipe.objective or registry.find("objective", "clip" if exclusive else "frames").value()
    loss = recipe.loss or registry.find("loss", "cross_entropy" if exclusive else "binary").value()
    parameters = [p for p in graph.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    average, first_averaged = [p.detach().clone() for p in parameters], int(settings.steps * (1 - settings.average))

    def batch_at(step: int) -> Batch:
        random = np.random.default_rng([settings.seed, step])
        torch.manual_seed(random.integers(2**62))
        generator = torch.Generator(graph.device).manual_seed(int(random.integers(2**62)))
        batch = crops.draw(settings.batch, random)
        for augmentation in recipe.augmentations:
            batch = augmentation(batch, generator)
        return batch

    graph.train()
    for step in range(settings.steps):
        rise = min(1, (step + 1) / max(1, settings.warmup * settings.steps))
        for group in optimiser.param_groups:
            group["lr"] = settings.lr * rise * (1 + math.cos(math.pi * step / settings.steps)) / 2
        value = objective(graph, batch_at(step), loss)
        if not value.isfinite():
            raise AudiographError(f"The loss became {value.item()} at step {step}. Try a lower `train.lr`.")
        optimiser.zero_grad()
        value.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 5.0)
        optimiser.step()
        with torch.no_grad():
            torch._foreach_lerp_(average, parameters, 1 / max(1, step - first_averaged + 1))
        report(step + 1, value.item())
    with torch.no_grad():
        torch._foreach_copy_(parameters, average)
        for module in graph.modules():
            if isinstance(module, torch.nn.BatchNorm1d):
                module.reset_running_stats()
                module.momentum = None
        for step in range(_NORM_BATCHES):
            objective(graph, batch_at(settings.steps + step), loss)
    graph.eval()
