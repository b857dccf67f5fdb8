"""`run --profile`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from audiograph.cli.console import print_table
from audiograph.core.errors import AudiographError
from audiograph.streaming.model import Model


@contextmanager
def profiled(graph: Model, wanted: bool) -> Iterator[None]:
    if not wanted:
        yield
        return
    from audiograph.runtime.graph import Graph
    from audiograph.runtime.profiling import profiling

    if not isinstance(graph, Graph):
        raise AudiographError("An exported model has no nodes to profile. Profile its pipeline.")
    with profiling(graph) as profile:
        yield
    rows = [
        (
            name,
            f"{1e3 * cost.seconds:.1f}",
            f"{100 * cost.seconds / profile.seconds:.0f}",
            cost.steps,
            f"{cost.peak_bytes / 2**20:.2f}",
        )
        for name, cost in profile.nodes.items()
    ]
    rest = profile.seconds - sum(cost.seconds for cost in profile.nodes.values())
    rows.append(("reading, events, writing", f"{1e3 * rest:.1f}", f"{100 * rest / profile.seconds:.0f}", "", ""))  # type: ignore[arg-type]
    with redirect_stdout(sys.stderr):
        print_table(("node", "ms", "%", "steps", "peak MiB"), rows, right=range(1, 5))
