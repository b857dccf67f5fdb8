"""The `on` thresholds of a model that has just been trained."""

import logging
import textwrap
from collections.abc import Callable, Collection
from pathlib import Path

import attrs

from audiograph.core.ends import Decoder
from audiograph.pipeline.build import Pipeline
from audiograph.pipeline.resolve import PIPELINE_FILE

OTHERS = "*"  # in a map by label
Choose = Callable[[str, float, float], float]  # from a label, its threshold and the lowest allowed, to a better one
log = logging.getLogger(__name__)


def with_thresholds(pipeline: Pipeline, labels: Collection[str], choose: Choose) -> Pipeline:
    """Each of the trained `labels` gets the recipe's `on`, and then the one chosen. What the user wrote stays."""
    settings, parts = pipeline.recipe.settings, dict(pipeline.parts)
    for name in pipeline.named(Decoder):
        config, decoder = parts[name].config, parts[name].instance
        if not hasattr(config, "on") or parts[name].inputs[0] not in pipeline.heads:
            continue
        given = config.on if isinstance(config.on, dict) else {OTHERS: config.on}
        changed = {}
        for label, on, off in zip(decoder.input.labels, decoder.on, decoder.off, strict=True):
            if label in labels and label in decoder.output.labels and not _is_users(pipeline, name, label, given):
                floor = 0.0 if getattr(config, "off", None) is None else off
                usual = max(settings.on or on, floor)
                changed[label] = choose(label, usual, floor) if settings.thresholds else usual
        if any(value != given.get(label, given.get(OTHERS)) for label, value in changed.items()):
            parts[name] = attrs.evolve(parts[name], config=attrs.evolve(config, on=given | changed))
            listed = ", ".join(f"{label} {value:g}" for label, value in changed.items())
            log.info("Thresholds: %s", textwrap.shorten(listed, 400, placeholder=" ..."))
    return attrs.evolve(pipeline, parts=parts)


def _is_users(pipeline: Pipeline, node: str, label: str, given: Collection[str]) -> bool:
    """Whether the label's threshold was written anywhere but in a model or an installed pipeline."""
    place = pipeline.places.known.get(("nodes", node, "on", label if label in given else OTHERS))
    if place is None:
        return False
    registry, file = pipeline.registry, Path(place.rpartition(":")[0])
    installed = {Path(registry.find("pipeline", name).value) for name in registry.offers("pipeline")}
    return file not in installed and not (pipeline.model and file == pipeline.model / PIPELINE_FILE)
