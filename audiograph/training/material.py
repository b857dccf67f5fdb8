"""What a graph is trained on."""

import logging
from collections.abc import Sequence
from pathlib import Path

from audiograph.data.audio import find_audio
from audiograph.data.dataset import Clip
from audiograph.data.decoded import decode, fingerprint
from audiograph.data.takes import CELLS_A_SECOND, Take, audio_take
from audiograph.runtime.graph import Graph
from audiograph.training.crops import Crops
from audiograph.training.progress import Progress

log = logging.getLogger(__name__)


class Material:
    """A dataset's audio, and the `graph` that reads it."""

    def __init__(self, graph: Graph, progress: Progress) -> None:
        self.graph, self.progress = graph, progress
        self.settings = graph.pipeline.recipe.settings
        self.spec = graph.route().plan.edges[graph.route().plan.source].spec
        self.rate = self.spec.rate
        self.cell = max(1, int(self.rate / CELLS_A_SECOND))

    @staticmethod
    def open(dataset: Path, graph: Graph, progress: Progress) -> "Material":
        return Material(graph, progress)

    def takes(self, clips: Sequence[Clip]) -> list[Take]:
        """Those that cannot be read are reported and left out."""
        channel = getattr(self.graph.pipeline.parts[self.graph.pipeline.source].config, "channel", None)
        decoded = decode(clips, self.graph.sample_rate, channel if isinstance(channel, int) else None, self.progress)
        return [audio_take(clip, audio, self.graph.sample_rate) for clip, audio in decoded]

    def fingerprint(self, clip: Clip) -> str:
        return fingerprint(clip.path)

    def background(self) -> list[Take]:
        if self.settings.background is None:
            return []
        paths = find_audio(Path(self.settings.background))
        if not paths:
            message = f"there is no audio in the folder {self.settings.background}."
            raise self.graph.pipeline.places.error(("train", "background"), message)
        return self.takes([Clip(path, ()) for path in paths])

    def crops(self, takes: Sequence[Take]) -> Crops:
        settings, rate = self.settings, int(self.rate) if self.rate.denominator == 1 else self.rate
        crop, unmarked = self.spec.frames(settings.crop), settings.background is None
        return Crops(takes, self.graph.scores.labels, rate, self.cell, crop, settings.balance, unmarked)
