"""The `train:` section."""

from collections.abc import Mapping
from typing import Any

import attrs

from audiograph.data.batch import Augmentation, Loss, Objective
from audiograph.graph.duration import Duration
from audiograph.graph.options import option
from audiograph.pipeline.convert import structure, unstructure
from audiograph.pipeline.draft import Draft


@attrs.frozen
class Settings:
    steps: int = option(1000, "Optimiser steps.", low=1)
    batch: int = option(32, "Crops in a step.", low=1, high=65536)
    crop: Duration = option(Duration("2s"), "The longest stretch taken from a clip.")
    lr: float = option(2e-3, "The highest learning rate.", low=0)
    warmup: float = option(0.1, "The share of the steps over which the rate rises.", low=0, high=1)
    weight_decay: float = option(0.05, "AdamW's decay, on matrices and kernels only.", low=0)
    average: float = option(0.2, "The share of the last steps whose weights are averaged.", low=0, high=1)
    seed: int = option(0, "Seeds the weights, the crops and the augmentations.", low=0)


@attrs.frozen
class Recipe:
    settings: Settings
    augmentations: tuple[Augmentation, ...]
    objective: Objective | None  # None: the one that suits the scores
    loss: Loss | None
    written: dict[str, Any]  # all of the above as plain data


def read_recipe(draft: Draft) -> Recipe:
    options = dict(draft.train)
    written: dict[str, Any] = {}

    def plugin(kind: str, default_type: str | None, value: Any, *key: str) -> tuple[Any, dict[str, Any]]:
        with draft.places.blame("train", *key):
            given = dict(value) if isinstance(value, Mapping) else {"type": value}
            name = str(given.pop("type", default_type))
            made = structure(draft.registry.find(kind, name).value, given)
        return made, {"type": name, **unstructure(made)}

    augment = options.pop("augment", {})
    if not isinstance(augment, Mapping):
        raise draft.places.error(("train", "augment"), "`augment` is a map, such as {gain: {}, mix: {}}.")
    made = {name: plugin("augmentation", name, value, "augment", name) for name, value in augment.items()}
    written["augment"] = {name: plain for name, (_, plain) in made.items()}
    chosen = {}
    for kind in ("objective", "loss"):
        if kind in options:
            chosen[kind], written[kind] = plugin(kind, None, options.pop(kind), kind)
    with draft.places.blame("train"):
        settings = structure(Settings, options)
    augmentations = tuple(augmentation for augmentation, _ in made.values())
    written = unstructure(settings) | written
    return Recipe(settings, augmentations, chosen.get("objective"), chosen.get("loss"), written)
