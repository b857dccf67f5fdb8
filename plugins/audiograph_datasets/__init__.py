"""The reader of label tables, label tracks and class folders."""

import audiograph as ag
from audiograph_datasets.reader import Labels


@ag.hookimpl
def audiograph_datasets() -> dict[str, type]:
    return {"labels": Labels}
