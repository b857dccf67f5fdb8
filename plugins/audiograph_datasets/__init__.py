"""Readers of dataset layouts."""

import audiograph as ag
from audiograph_datasets.folders import Esc10, FolderPerClass


@ag.hookimpl
def audiograph_datasets() -> dict[str, type]:
    return {"esc10": Esc10, "folders": FolderPerClass}
