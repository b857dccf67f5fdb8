from pathlib import Path

import audiograph as ag
from audiograph_example.frontend import MelOverNoise
from audiograph_example.subtitles import Subtitles


@ag.hookimpl
def audiograph_nodes():
    return {"mel_over_noise": MelOverNoise, "subtitles": Subtitles}


@ag.hookimpl
def audiograph_pipelines():
    return {"over_noise": Path(__file__).with_name("over_noise.yaml")}
