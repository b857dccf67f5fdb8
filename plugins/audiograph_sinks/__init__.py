"""From scores to events, and from results to files."""

import audiograph as ag
from audiograph_sinks.annotations import Audacity, Dcase, Raven
from audiograph_sinks.arrays import Npz
from audiograph_sinks.clips import Clips
from audiograph_sinks.events import EventDecoder
from audiograph_sinks.mqtt import Mqtt
from audiograph_sinks.picture import Picture
from audiograph_sinks.tables import Csv, EventTable, FrameTable, JsonLines
from audiograph_sinks.wav import Wav
from audiograph_sinks.webhook import Webhook


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {
        "audacity": Audacity,
        "clips": Clips,
        "csv": Csv,
        "dcase": Dcase,
        "events": EventDecoder,
        "event_table": EventTable,
        "frame_table": FrameTable,
        "jsonl": JsonLines,
        "mqtt": Mqtt,
        "npz": Npz,
        "picture": Picture,
        "raven": Raven,
        "wav": Wav,
        "webhook": Webhook,
    }
