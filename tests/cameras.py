"""Live runs of made audio, with no device or network."""

from datetime import UTC, datetime

import numpy as np

import audiograph as ag

START = datetime(2024, 5, 1, 5, 30, tzinfo=UTC)


def listen(model, audio, names=("cam:door",), **options):
    """A live run of `audio`, which is an array or a generator's function."""

    class Camera(ag.Source):
        Config = ag.load(model).pipeline.nodes["audio"].kind.Config
        rank = 0

        @classmethod
        def accepts(cls, name):
            return name.startswith("cam:")

        def recordings(self, names):
            read = audio if callable(audio) else lambda: iter(np.array_split(audio, len(audio) // 16000))
            return [ag.Recording(name.removeprefix("cam:"), read, live=True, start=START) for name in names]

    registry = ag.Registry()
    registry.register_class(Camera)
    return ag.run(ag.load(model, registry=registry), names, **options)
