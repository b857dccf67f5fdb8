import attrs

import audiograph as ag
from audiograph_frontends.spectrum import LogMel


class AboveAverage(ag.Recurrent):
    def update(self, frames, index):
        share = 1 / (index + 1).clamp(max=self.input.frames(self.config.memory))
        return 1 - share, share * frames

    def compute(self, frames, memory):
        return (frames - memory).relu()


class MelOverNoise(ag.Block):
    """How far each log-mel band stands above its own recent level, so that a steady hum or hiss drops out."""

    @attrs.frozen
    class Config(LogMel.Config):
        memory: ag.Duration = ag.option(ag.Duration("5s"), "How long a sound takes to become background.")

    def __init__(self, config, audio):
        super().__init__(config, audio)
        self.add("mel", LogMel(config, audio))
        self.add("above", AboveAverage(config, self.output))
