from collections.abc import Iterator, Sequence

import attrs

import audiograph as ag


class Scenes(ag.Source):
    """A dataset's clips, mixed into scenes. `audiograph scenes` saves the same ones with their onsets."""

    @attrs.frozen
    class Config(ag.SceneOptions):
        dataset: str = ag.option("", "The labelled clips.")
        fold: int | None = ag.option(None, "Use only this fold.")

    def recordings(self, names: Sequence[str]) -> Iterator[ag.Recording]:
        if not self.config.dataset:
            raise ag.AudiographError("The `scenes` source needs its option `dataset`.")
        scenes = ag.mix_scenes(self.config.dataset, self.config, self.config.fold)
        for number in range(1, self.config.count + 1):
            yield ag.Recording(f"scene-{number:04}", lambda: iter([next(scenes)[0]]))
