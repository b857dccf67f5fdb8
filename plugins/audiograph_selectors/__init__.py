"""Nodes that decide how much an encoder looks at."""

import audiograph as ag


@ag.hookimpl
def audiograph_nodes() -> dict[str, str]:
    return {
        "adaptive_context": "audiograph_selectors.contexts:AdaptiveContext",
        "change": "audiograph_selectors.change:Change",
        "change_gate": "audiograph_selectors.gate:ChangeGate",
        "fixed_context": "audiograph_selectors.contexts:FixedContext",
        "gate": "audiograph_selectors.score_gate:ScoreGate",
        "threshold_context": "audiograph_selectors.contexts:ThresholdContext",
    }
