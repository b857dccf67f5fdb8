"""Looking at the values inside a traced step."""

import copy
from collections.abc import Mapping
from typing import Any

from audiograph.core.samples import Samples
from audiograph.streaming.step import open_session, zeros_for


def values_in(model: Any, names: set[str], samples: Samples, state: Mapping[str, Samples] = {}) -> dict[str, Any]:
    """The values `names` in one step. What `state` leaves out is zeros."""
    probe = copy.deepcopy(model)
    for name in names - {output.name for output in probe.graph.output}:
        probe.graph.output.add(name=name)
    session = open_session(probe.SerializeToString())
    first, *others = session.get_inputs()
    given = {port.name: zeros_for(port, len(samples)) for port in others} | {first.name: samples, **state}
    return dict(zip(names, session.run(list(names), given), strict=True))
