"""Reading an .onnx file that `export` wrote."""

import json
import math
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from audiograph.core.errors import PipelineError
from audiograph.core.spec import Spec
from audiograph.streaming.engine import Layout, Output
from audiograph.streaming.step import Step, open_session

FORMAT = 1
METADATA_KEY = "audiograph"


def read_exported(path: Path) -> Step:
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
    nodes = about.get("nodes") or _plain_nodes(about)
    names = [name for name, node in nodes.items() if node is None]
    audio, block = Spec.audio(about["sample_rate"], about.get("channels", 1)), about["block"]
    described = zip(names, [about, *about.get("further_outputs", ())], session.get_outputs(), strict=False)
    outputs = {name: _output(own, tuple(port.shape[2:]), audio, block) for name, own, port in described}
    lead_in = max(math.ceil(output.delay / output.per_block) for output in outputs.values())
    layout = Layout(audio, block, outputs, lead_in, about["flush_blocks"], about["most_blocks"])
    return Step(layout, content, about={"nodes": nodes}, sessions={("masked", None): session})


def _output(about: Mapping[str, Any], shape: tuple[int, ...], audio: Spec, block: int) -> Output:
    per_block = round(about["frame_rate"] * block / audio.sample_rate)
    rate, origin = audio.rate * per_block / block, Fraction(about["origin"]).limit_denominator()
    spec = Spec(shape, rate, audio.sample_rate, origin, tuple(about["labels"]), about.get("exclusive", False))
    spec = spec.with_(unit=about.get("unit"))
    if about.get("output_channels"):
        spec = Spec.audio(int(rate), about["output_channels"])
    return Output(spec, round(about["latency"] * rate) - per_block, per_block)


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
