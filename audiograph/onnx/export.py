"""An ONNX file that runs a stream with nothing else of audiograph."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from audiograph.core.ends import Decoder
from audiograph.core.errors import AudiographError
from audiograph.core.files import whole_file
from audiograph.graph.gate import Gated
from audiograph.graph.plan import Plan
from audiograph.onnx.compiled import TOLERANCE, eager_reason, first_cause
from audiograph.onnx.trace import Step, example_inputs, to_onnx
from audiograph.runtime.graph import Graph
from audiograph.streaming.onnx_engine import most_blocks, open_session

FORMAT = 1


class _WholeStep(Step):
    """Also starts a stream from a state of zeros, ends it at `length`, and says which frames are real."""

    def forward(self, samples: Tensor, length: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        plan, (done, *given), (name,) = self.plan, state, self.plan.outputs
        for index, start in enumerate(self.starts):
            if start is not None:
                given[index] = torch.where((done == 0)[(..., *[None] * (start.ndim - 1))], start, given[index])
        heard = done[:, None] * plan.block + torch.arange(samples.shape[1] * plan.block) < length[:, None]
        (values,), after = plan.step(torch.where(heard, samples.flatten(1), 0.0), tuple(given), done, length, self.most)
        number = done[:, None] * plan.per_block[name] - plan.edges[name].delay + torch.arange(values.shape[1])
        return values, (number >= 0) & (number < plan.lengths(length)[0][:, None]), done + samples.shape[1], *after

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, most_blocks(plan))
        self.starts = [part if part.any() else None for part in plan.initial_state(1, torch.device("cpu"))]


def export(graph: Graph, out: str | os.PathLike[str]) -> None:
    """Write the step from audio to the scores, or to the one output. It is first proved against the graph."""
    import onnx

    path, pipeline = Path(out), graph.eval().pipeline
    graph.require_trained()
    if path.suffix.lower() != ".onnx":
        raise AudiographError(f"{path}: the name must end in .onnx.")
    decoders = [pipeline.parts[name] for name in pipeline.named(Decoder)]
    plan = graph.route(decoders[0].inputs if decoders else None).plan
    if reason := _obstacle(plan):
        raise AudiographError(f"This pipeline cannot be exported, because of {reason}.")
    samples, done, state = example_inputs(plan)
    states = [f"state{index}" for index in range(len(state) + 1)]
    names = ["samples", "length", *states], ["scores", "valid", *(f"next_{name}" for name in states)]
    try:
        model = onnx.load_from_string(to_onnx(_WholeStep(plan), (samples, done + 2**40, (done, *state)), *names))
    except Exception as error:  # a plugin's step can fail in any way under the exporter
        raise AudiographError(f"This pipeline cannot be exported: {first_cause(error)}") from error
    edge = plan.edges[plan.outputs[0]]
    about: dict[str, Any] = {"format": FORMAT, "sample_rate": graph.sample_rate, "block": plan.block}
    about |= {"most_blocks": most_blocks(plan), "frame_rate": float(edge.spec.rate), "origin": float(edge.spec.origin)}
    about |= {"latency": float(plan.latency(plan.outputs[0])), "flush_blocks": plan.blocks(1) + 2}
    about |= {"labels": edge.spec.labels, **(decoders[0].instance.settings() if decoders else {})}
    onnx.helper.set_model_props(model, {"audiograph": json.dumps(about)})
    content = model.SerializeToString()
    _prove(graph, plan, content, about["flush_blocks"])
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as file:
        file.write(content)


def _obstacle(plan: Plan) -> str:
    if len(plan.outputs) != 1:
        return "its several outputs. Pick one with --set outputs=NODE"
    if plan.whole_clip:
        return f"`{plan.whole_clip[0].partition('.')[0]}`, which needs the whole clip"
    gates = [stage.node.inner.source for stage in plan.stages if isinstance(stage.node, Gated)]
    return f"its gate. Leave that out with --set {gates[0]}=null" if gates else eager_reason(plan)


def _prove(graph: Graph, plan: Plan, content: bytes, flush: int) -> None:
    session, blocks = open_session(content, {}), plan.blocks(1) + 24
    audio = np.random.default_rng(0).normal(0, 0.1, (1, blocks * plan.block + plan.block // 3)).astype(np.float32)
    padded = np.pad(audio[0], (0, (blocks + flush) * plan.block - audio.size)).reshape(1, -1, plan.block)
    state = [
        np.zeros(1, np.int64),
        *(np.zeros_like(part.numpy()) for part in plan.initial_state(1, torch.device("cpu"))),
    ]
    names, found = [given.name for given in session.get_inputs()], []
    for start in range(0, padded.shape[1], 3):
        given = padded[:, start : start + 3], np.array([audio.size]), *state
        values, valid, *state = session.run(None, dict(zip(names, given, strict=True)))
        found.append(values[valid])
    with torch.no_grad():
        wanted = graph(audio, outputs=plan.outputs)[plan.outputs[0]].row(0).numpy()
    if np.concatenate(found).shape != wanted.shape or not np.allclose(
        np.concatenate(found), wanted, TOLERANCE, TOLERANCE
    ):
        raise AudiographError("The exported step differs from the pipeline, so it was not written.")
