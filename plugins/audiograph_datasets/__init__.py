"""Readers of dataset layouts."""

import audiograph as ag
from audiograph_datasets.annotations import Annotations
from audiograph_datasets.folders import Esc10, FolderPerClass, SpeechCommands
from audiograph_datasets.listing import Listing


@ag.hookimpl
def audiograph_datasets() -> dict[str, type]:
    return {
        "annotations": Annotations,
        "esc10": Esc10,
        "folders": FolderPerClass,
        "listing": Listing,
        "speech_commands": SpeechCommands,
    }
