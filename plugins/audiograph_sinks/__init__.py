"""From scores to events, and from results to files."""

import audiograph as ag
from audiograph_sinks.arrays import Npz
from audiograph_sinks.events import EventDecoder
from audiograph_sinks.tables import EventTable, FrameTable, JsonLines


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {
        "events": EventDecoder,
        "event_table": EventTable,
        "frame_table": FrameTable,
        "jsonl": JsonLines,
        "npz": Npz,
    }
