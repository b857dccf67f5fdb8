"""An exported .onnx file as a model, with the source, decoder and sinks of the pipeline that it was made from."""

import json
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import attrs

from audiograph.core.ends import Samples
from audiograph.core.errors import PipelineError
from audiograph.core.frames import Outputs
from audiograph.core.options import Configurable
from audiograph.core.registry import Registry
from audiograph.core.spec import Spec
from audiograph.pipeline.build import build
from audiograph.pipeline.document import Document, Places
from audiograph.pipeline.draft import Draft, Entry
from audiograph.pipeline.resolve import apply_settings
from audiograph.streaming.engine import Engine, Layout, Output
from audiograph.streaming.model import Model
from audiograph.streaming.onnx_engine import OnnxEngine, open_session

FORMAT = 1
METADATA_KEY = "audiograph"


class Exported(Model):
    """What `ag.load` gives for an .onnx file that `export` wrote. It streams as a graph does, and needs no torch."""

    def __init__(self, path: Path, settings: Mapping[str, Any], registry: Registry) -> None:
        self._content, about, shape = _read(path)
        audio = Spec.audio(about["sample_rate"])
        per_block = round(about["frame_rate"] * about["block"] / audio.sample_rate)
        rate, origin = audio.rate * per_block / about["block"], Fraction(about["origin"]).limit_denominator()
        spec = Spec(shape, rate, audio.sample_rate, origin, tuple(about["labels"]), about.get("exclusive", False))
        self._output = Output(spec, round(about["latency"] * rate) - per_block, per_block)
        lead_in = math.ceil(self._output.delay / per_block)
        self._layout = Layout(audio, about["block"], {}, lead_in, about["flush_blocks"], about["most_blocks"])

        nodes = about.get("nodes") or _plain_nodes(about)
        source, name, *after = nodes
        self._name: str = name
        draft, places = Draft(registry), Places({(): str(path)})
        draft.apply(Document({"nodes": {source: nodes[source]}}, places))
        kind = type("Step", (_Step,), {"path": path, "input": audio, "output": spec})
        draft.nodes[self._name] = Entry("exported", kind, {}, {0: source})
        draft.apply(Document({"nodes": {name: nodes[name] for name in after}}, places))
        self.pipeline = build(apply_settings(draft, settings))
        if added := {*self.pipeline.tensor_nodes} - {self._name}:
            raise PipelineError(
                f"{path}: `{min(added)}` cannot be added to an exported model. Export it with that node."
            )
        self._files: dict[tuple[str, ...], Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_files": {}}  # a session cannot be sent to a worker

    def engine(self, frames: Sequence[str], slots: int, compiled: bool) -> Engine:
        step = OnnxEngine(attrs.evolve(self._layout, outputs={self._name: self._output}), slots, self._content)
        return _WithAudio(step, self.pipeline.source) if self.pipeline.source in frames else step

    def whole(self, recordings: Sequence[Samples], outputs: Sequence[str] | None = None) -> list[Outputs]:
        names = self.output_names(outputs)
        if names not in self._files:
            self._files[names] = self.streams(1, outputs=names)
        return [self._files[names].finish(0, samples) for samples in recordings]


class _Step(Configurable):
    """Stands in the pipeline for all the nodes that the file holds."""

    role = "node"
    path: Path
    input: Spec

    def __init__(self, config: Any, audio: Spec) -> None:
        if audio != self.input:
            raise PipelineError(
                f"this file was exported for {self.input.sample_rate} Hz. Leave `sample_rate` as it is."
            )

    def files(self) -> Sequence[Path]:
        return [self.path]


class _WithAudio(Engine):
    """Also gives its input, for the sinks that write or draw audio."""

    compiled = True

    def __init__(self, inner: Engine, source: str) -> None:
        layout = inner.layout
        outputs = layout.outputs | {source: Output(layout.input, 0, layout.block)}
        super().__init__(attrs.evolve(layout, outputs=outputs), inner.description)
        self._inner = inner

    def initial_state(self, batch: int) -> list[Any]:
        return self._inner.initial_state(batch)

    def step(self, samples: Samples, state: list[Any], done: Sequence[int]) -> tuple[list[Samples], list[Any]]:
        outputs, after = self._inner.step(samples, state, done)
        return [*outputs, samples], after

    def finish(self, samples: Samples, state: list[Any], done: int) -> list[Samples]:
        return [*self._inner.finish(samples, state, done), samples]


def _read(path: Path) -> tuple[bytes, dict[str, Any], tuple[int, ...]]:
    """The file, its metadata, and the shape of its frames."""
    try:
        content = path.read_bytes()
        session = open_session(content)
    except OSError as error:
        raise PipelineError(f"{path}: {error.strerror}.") from error
    except Exception as error:  # ONNX Runtime's errors have no base of their own
        raise PipelineError(f"{path} is no ONNX model, or is damaged.") from error
    text = session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
    if text is None:
        raise PipelineError(f"{path} was not written by `audiograph export`. Run other models in an `onnx_model` node.")
    about = json.loads(text)
    if about["format"] != FORMAT:
        raise PipelineError(f"{path} has format {about['format']}, and this audiograph reads {FORMAT}. Upgrade it.")
    return content, about, tuple(session.get_outputs()[0].shape[2:])


def _plain_nodes(about: Mapping[str, Any]) -> dict[str, Any]:
    """The pipeline of a file that lists no `nodes`, from its decoder's settings."""
    nodes: dict[str, Any] = {"audio": {"type": "file", "sample_rate": about["sample_rate"]}, "scores": None}
    if "on" not in about:
        return nodes | {"out": {"type": "frame_table", "input": "scores"}}
    on = {label: each for label, each in zip(about["labels"], about["on"], strict=True) if each <= 1}
    off = {label: each for label, each in zip(about["labels"], about["off"], strict=True) if label in on}
    events = {
        "type": "events",
        "input": "scores",
        "on": on,
        "off": off,
        "report": {"*": False} | dict.fromkeys(on, True),
    }
    events |= {name: f"{about[name]} frames" for name in ("smoothing", "min_duration", "min_gap", "lead")}
    return nodes | {"events": events, "out": {"type": "event_table", "input": "events"}}
