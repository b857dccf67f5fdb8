"""Where audio comes from."""

import audiograph as ag
from audiograph_sources.file import File
from audiograph_sources.synth import Synth


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {"file": File, "synth": Synth}
