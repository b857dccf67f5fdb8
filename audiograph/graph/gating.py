"""Finding the stages behind each gate, and rewiring a graph so that they can be skipped."""

from collections.abc import Sequence

import attrs

from audiograph.core.errors import PipelineError
from audiograph.graph.block import Wired
from audiograph.graph.gate import Gate, Gated, Muted, Ungated
from audiograph.graph.plan import Plan, needed_stages


def with_open_gates(stages: Sequence[Wired]) -> list[Wired]:
    """For training, in which a gate keeps all, so that nothing need work out when it opens."""
    return [attrs.evolve(s, inputs=s.inputs[:1]) if isinstance(s.node, Gate) else s for s in stages]


def behind_gates(stages: Sequence[Wired], outputs: Sequence[str]) -> list[Wired]:
    """Replace the stages behind each gate by a `Gated` stage for each edge that is read from outside."""
    gate_of = _reach(stages)
    read = {*outputs, *(stage.inputs[0] for stage in stages if isinstance(stage.node, Ungated))}
    rewired: dict[str, Wired] = {}
    for stage in stages:
        gate = gate_of.get(stage.name)
        if gate is None or (stage is gate and _holds(gate)):
            rewired[stage.name] = stage
        elif stage.name in read:
            own = needed_stages([s for s in stages if gate_of.get(s.name) is gate], [stage.name], [gate.name])
            rewired |= {each.name: each for each in _gated(stage.name, gate, own)}
    return list(rewired.values())


def _reach(stages: Sequence[Wired]) -> dict[str, Wired]:
    """The gate of each stage that is one, or is behind one."""
    gate_of: dict[str, Wired] = {}
    for stage in stages:
        gates = [gate_of.get(name) for name in stage.inputs]
        gate = next(filter(None, gates), None)
        if gate is None or isinstance(stage.node, Ungated):
            if isinstance(stage.node, Gate):
                gate_of[stage.name] = stage
            continue
        if isinstance(stage.node, Gate):
            raise PipelineError(
                f"`{stage.owner}` is a gate, so its frames cannot come through the gate `{gate.owner}`."
            )
        if any(other is not gate for other in gates):
            message = f"`{stage.owner}` is behind the gate `{gate.owner}`, so it can read only what passed that gate."
            raise PipelineError(message)
        if _holds(gate) and _looks_ahead(stage):
            raise PipelineError(f"`{stage.owner}` looks ahead, so it must come before the gate `{gate.owner}`.")
        gate_of[stage.name] = gate
    return gate_of


def _gated(output: str, gate: Wired, own: list[Wired]) -> list[Wired]:
    """A stage that looks ahead cannot pause. It and those before it run always, and the gate acts after them."""
    frames, keep = gate.inputs
    start = next(stage for stage in (gate, *own) if _can_pause_after(stage.name, own, output))
    always = needed_stages(own, [start.name], [gate.name])
    names = {gate.name: frames} | {stage.name: f"{stage.name}.ungated" for stage in always}
    always = [Wired(names[s.name], s.node, tuple(names[name] for name in s.inputs)) for s in always]
    if start.name == output:
        return [*always, Wired(output, Muted(None, start.node.output), (names[output], keep))]
    inner = Plan(start.name, start.node.output, own, [output])
    return [*always, Wired(output, Gated(inner, gate.name, _holds(gate)), (names[start.name], keep))]


def _can_pause_after(start: str, own: list[Wired], output: str) -> bool:
    rest = needed_stages(own, [output], [start])
    inside = {start, *(stage.name for stage in rest)}
    return not any(_looks_ahead(stage) or not inside.issuperset(stage.inputs) for stage in rest)


def _looks_ahead(stage: Wired) -> bool:
    return bool(stage.node.timing.delay or stage.node.whole_clip)


def _holds(gate: Wired) -> bool:
    return isinstance(gate.node, Gate) and gate.node.holds
