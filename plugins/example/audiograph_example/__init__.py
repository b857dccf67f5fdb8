from pathlib import Path

import audiograph as ag
from audiograph_example.subtitles import Subtitles


@ag.hookimpl
def audiograph_nodes():
    # Given as text, a node is imported only when it is used, and torch with it.
    return {"mel_over_noise": "audiograph_example.frontend:MelOverNoise", "subtitles": Subtitles}


@ag.hookimpl
def audiograph_pipelines():
    return {"over_noise": Path(__file__).with_name("over_noise.yaml")}
