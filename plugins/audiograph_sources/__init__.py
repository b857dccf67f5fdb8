"""Where audio comes from."""

import audiograph as ag
from audiograph_sources.file import File
from audiograph_sources.mic import Mic
from audiograph_sources.network import Network
from audiograph_sources.scenes import Scenes
from audiograph_sources.stdin import Stdin
from audiograph_sources.synth import Synth


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {"file": File, "mic": Mic, "network": Network, "scenes": Scenes, "stdin": Stdin, "synth": Synth}
