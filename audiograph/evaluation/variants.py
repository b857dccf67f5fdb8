"""The pipelines of a comparison, what they need of the dataset, and how they differ."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import torch

from audiograph.core.duration import show_seconds
from audiograph.core.errors import AudiographError
from audiograph.core.registry import installed
from audiograph.data.dataset import Clip, Dataset
from audiograph.data.fingerprints import dataset_fingerprint
from audiograph.pipeline.build import Pipeline, instance_of, outline
from audiograph.pipeline.fingerprint import fingerprint
from audiograph.pipeline.resolve import resolve
from audiograph.runtime.accounting import latency
from audiograph.runtime.graph import Graph
from audiograph.training.fresh import fresh_graph
from audiograph.training.loader import background_clips
from audiograph.training.shortcuts import shortcuts
from audiograph.training.targets import Need, Targets, needs_of, read_targets
from audiograph.training.transfer import start_from


@attrs.frozen
class Variant:
    name: str
    pipeline: str
    settings: dict[str, Any]
    seed: int
    fingerprint: str  # of the pipeline with the weights that it starts from, and of its background recordings
    facts: dict[str, str]  # what a fair comparison should hold equal, or at least know about
    init: str | None

    @property
    def slug(self) -> str:
        return re.sub(r"[^\w.=-]+", "_", self.name).strip("._")[-60:]


class TargetsReader:
    """Reads the dataset once for all the variants whose heads need the same of it."""

    def __init__(self, dataset: Dataset, labels: Sequence[str]) -> None:
        self.dataset, self.labels = dataset, labels
        self._read: dict[tuple[tuple[str, Need], ...], Targets] = {}

    def labels_for(self, pipeline: Pipeline) -> Mapping[str, Sequence[str]]:
        key = tuple(needs_of(pipeline).items())
        if key not in self._read:
            self._read[key] = read_targets(pipeline, self.dataset)
        return (
            self._read[key].keeping(self.labels).labels(instance_of(pipeline.nodes[pipeline.source], {}), self.labels)
        )

    def shared_clips(self) -> list[Clip]:
        """Those of each variant's first head, which are dealt into folds."""
        first, *others = self._read.values()
        if any(each.first != first.first for each in others):
            raise AudiographError("The variants learn different things. Their first heads must learn the same column.")
        if first.is_unlabelled:
            raise AudiographError("The dataset has no anomalies, so there is nothing to compare the variants on.")
        return first.first

    def further_clips(self) -> list[Clip]:
        """Those of the other heads."""
        further = (own for targets in self._read.values() for own in list(targets.clips.values())[1:])
        return list(dict.fromkeys(clip for own in further for clip in own))

    @property
    def is_plain(self) -> bool:
        """Whether each variant has one head, which learns the dataset's labels. Its runs need not read them again."""
        return all([need for _, need in key] == [Need()] for key in self._read)


def variants_of(
    pipelines: Sequence[str],
    settings: Mapping[str, Any],
    vary: Mapping[str, Sequence[Any]],
    reader: TargetsReader,
    init: str | None,
) -> list[Variant]:
    """Each is built here, so that a mistake in the last shows before the first is trained."""
    variants = []
    for pipeline, *values in itertools.product(pipelines, *vary.values()):
        changes = dict(zip(vary, values, strict=True))
        own = {**settings, **changes}
        shown = {key: "null" if value is None else str(value) for key, value in changes.items()}
        words = [text if key.endswith(".type") else f"{key}={text}" for key, text in shown.items()]
        name = ", ".join([_short(pipeline, pipelines)] * (len(pipelines) > 1 or not vary) + words)
        labels = reader.labels_for(outline(resolve(pipeline, own, installed())))
        with torch.random.fork_rng([]):
            graph = fresh_graph(
                pipeline, own | shortcuts(pipeline, own, reader.dataset, installed()), labels, "cpu", installed()
            )
            facts = _facts(graph) | {"starts from": start_from(init, graph).name}
        key = fingerprint(graph.pipeline) + dataset_fingerprint(background_clips(graph))
        variants.append(Variant(name, pipeline, own, graph.pipeline.recipe.settings.seed, key, facts, init))
    if len({variant.name for variant in variants}) < len(variants):
        raise AudiographError("Two variants are the same. Name each pipeline and each value once.")
    return variants


def _short(pipeline: str, pipelines: Sequence[str]) -> str:
    stems = [Path(each).stem for each in pipelines]
    return Path(pipeline).stem if len(set(stems)) == len(stems) else pipeline


def _facts(graph: Graph) -> dict[str, str]:
    pipeline = graph.pipeline
    facts = {"parameters": f"{sum(p.numel() for p in graph.parameters()):,}"}
    facts["latency"] = "whole clip" if graph.plan().whole_clip else show_seconds(latency(graph))
    facts["sample rate"] = f"{graph.sample_rate} Hz"
    name = (pipeline.frontends or pipeline.tensor_nodes)[0]
    spec = pipeline.nodes[name].instance.output
    facts["features"] = f"{spec.features} every {show_seconds(1 / spec.rate)}"
    low, high = graph.nodes[name].frequency_range()
    facts["range"] = (
        f"centres {spec.hertz[0]:.0f} to {spec.hertz[-1]:.0f} Hz" if spec.hertz else f"{low:g} to {high:g} Hz"
    )
    facts["compression"] = _compression(pipeline, name)
    return facts | dict(_dotted("train", pipeline.recipe.written))


def _compression(pipeline: Pipeline, frontend: str) -> str:
    """The frontend's own, or else the type of the node that compresses its energies."""
    own = pipeline.nodes[frontend]
    energies = own.instance.output
    if energies.floor is None:
        return getattr(own.config, "compression", "log")
    later = (pipeline.nodes[name] for name in pipeline.tensor_nodes)
    compressed = energies, energies.with_(floor=None)
    return next((node.type for node in later if (node.instance.input, node.instance.output) == compressed), "none")


def _dotted(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(value, dict):
        yield key, str(value)
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield from _dotted(f"{key}.{name}", inner)


def differences(variants: Sequence[Variant], varied: Collection[str]) -> dict[str, list[str]]:
    keys = dict.fromkeys(key for variant in variants for key in variant.facts if key not in varied)
    values = {key: [variant.facts.get(key, "not set") for variant in variants] for key in keys}
    return {key: own for key, own in values.items() if len(set(own)) > 1}
