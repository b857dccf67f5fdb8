"""A plan's step as an ONNX model."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from audiograph.graph.plan import Plan


class Step(nn.Module):
    def __init__(self, plan: Plan, most_blocks: int) -> None:
        super().__init__()
        self.plan, self.most = plan, most_blocks * plan.block
        self.stages = nn.ModuleList(stage.node for stage in plan.stages)

    def forward(self, samples: Tensor, done: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        outputs, after = self.plan.step(samples.flatten(1, 2), state, done, most=self.most)
        return (*outputs, *after)


def example_inputs(plan: Plan) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
    # An example size of 1 would be frozen into the model without a complaint.
    batch, blocks = 2, 5
    state = tuple(part.clone() for part in plan.initial_state(batch, torch.device("cpu")))
    samples = torch.zeros(batch, blocks, plan.block, *plan.edges[plan.source].spec.shape)
    return samples, torch.zeros(batch, dtype=torch.int64), state


def export_step(plan: Plan, most_blocks: int) -> bytes:
    """Inputs: `samples [batch, blocks, block]`, `done [batch]`, `state0`...; outputs: the plan's, then the state."""
    example = example_inputs(plan)
    return to_onnx(
        Step(plan, most_blocks), example, ["samples", "done", *(f"state{n}" for n in range(len(example[2])))]
    )


def to_onnx(step: Step, example: Any, inputs: list[str], outputs: list[str] | None = None) -> bytes:
    """`example` is the samples, a number for each row, and the state."""
    free = torch.export.Dim.DYNAMIC
    shapes = ({0: free, 1: free}, {0: free}, tuple({0: free} for _ in example[2]))
    with _quiet(), torch.no_grad():
        step.eval()(*example)  # a node may work out its constants in an eager step
        traced = torch.export.export(step, example, dynamic_shapes=shapes, strict=False)
        program = torch.onnx.export(
            traced, input_names=inputs, output_names=outputs, dynamo=True, verbose=False, optimize=False
        )
        assert program is not None
        _simplify(program.model)
    return program.model_proto.SerializeToString()


def _simplify(model: Any) -> None:
    """The exporter's own optimiser drops a term below 1e-8 as if it were zero, and with it a logarithm's floor."""
    from onnx_ir.passes import common
    from onnxscript import optimizer

    for _ in range(2):
        optimizer.fold_constants(model, onnx_shape_inference=True)
        optimizer.remove_unused_nodes(model)
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
        common.DeduplicateInitializersPass()(model)
        common.CommonSubexpressionEliminationPass()(model)
    common.OutputFixPass()(model)
    common.NameFixPass()(model)
    common.ClearMetadataAndDocStringPass()(model)  # stack traces, with this machine's paths


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter reports on its own internals, none of which a user can act on."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
