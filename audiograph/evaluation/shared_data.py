"""The dataset of a comparison, read once for all the variants whose heads need the same of it."""

from collections.abc import Mapping, Sequence

from audiograph.core.errors import AudiographError
from audiograph.data.dataset import Clip, Dataset
from audiograph.pipeline.build import Pipeline, instance_of
from audiograph.training.targets import Need, Targets, needs_of, read_targets


class TargetsReader:
    def __init__(self, dataset: Dataset, labels: Sequence[str]) -> None:
        self.dataset, self.labels = dataset, labels
        self._read: dict[tuple[tuple[str, Need], ...], Targets] = {}

    def labels_for(self, pipeline: Pipeline) -> Mapping[str, Sequence[str]]:
        key = tuple(needs_of(pipeline).items())
        if key not in self._read:
            self._read[key] = read_targets(pipeline, self.dataset)
        return (
            self._read[key].keeping(self.labels).labels(instance_of(pipeline.nodes[pipeline.source], {}), self.labels)
        )

    def shared_clips(self) -> list[Clip]:
        """Those of each variant's first head, which are dealt into folds."""
        first, *others = self._read.values()
        if any(each.first != first.first for each in others):
            raise AudiographError("The variants learn different things. Their first heads must learn the same column.")
        if first.is_unlabelled:
            raise AudiographError("The dataset has no anomalies, so there is nothing to compare the variants on.")
        return first.first

    def further_clips(self) -> list[Clip]:
        """Those of the other heads."""
        further = (own for targets in self._read.values() for own in list(targets.clips.values())[1:])
        return list(dict.fromkeys(clip for own in further for clip in own))

    @property
    def is_plain(self) -> bool:
        """Whether each variant has one head, which learns the dataset's labels. Its runs need not read them again."""
        return all([need for _, need in key] == [Need()] for key in self._read)
