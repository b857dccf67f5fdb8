"""Nodes that decide how much an encoder looks at."""

import audiograph as ag
from audiograph_selectors.change import Change
from audiograph_selectors.contexts import AdaptiveContext, FixedContext, ThresholdContext
from audiograph_selectors.gate import ChangeGate


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {
        "adaptive_context": AdaptiveContext,
        "change": Change,
        "change_gate": ChangeGate,
        "fixed_context": FixedContext,
        "threshold_context": ThresholdContext,
    }
