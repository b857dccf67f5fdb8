import attrs
import torch
from torch import Tensor

import audiograph as ag

_MOST_FRAMES = 8192


class ScoreGate(ag.Block):
    """Lets `frames` through while `score` is at `threshold` or above. The score may come from any node, at any rate.

    While it is shut, the nodes after it do no work and give zeros, so they raise no event. Each time it opens, they
    start afresh, as on a new clip. It keeps everything in training, and can be added to a trained model.
    """

    transparent = True
    any_rate = True

    @attrs.frozen
    class Config:
        threshold: float = ag.option(0.5, "In the score's own units.", retrain=False)
        labels: tuple[str, ...] = ag.option((), "The labels that open it. By default, any of them.", retrain=False)
        lead: ag.Duration = ag.option(
            ag.Duration("300ms"), "It opens this long before the score rises. Results wait as long.", retrain=False
        )
        hold: ag.Duration = ag.option(ag.Duration("300ms"), "It stays open this long after the score.", retrain=False)

    def __init__(self, config: Config, frames: ag.Spec, score: ag.Spec) -> None:
        super().__init__(config, frames, score=score)
        if score.is_audio:
            raise ag.OptionError("input", "the second input is the score that opens the gate, and this is audio.")
        self.add("heard", ag.Ungated(None, score), "score")
        self.add("high", High(config, score))
        self.add("keep", Widened(config, self.output))
        self.add("gate", Shutter(None, frames), "input", "keep")


class High(ag.Pointwise):
    columns: Tensor

    def __init__(self, config: ScoreGate.Config, score: ag.Spec) -> None:
        super().__init__(config, score, shape=(1,))
        for label in config.labels:
            if label not in score.labels:
                raise ag.OptionError(
                    "labels", f"the score has no label `{label}`. {ag.io.suggest(label, score.labels)}"
                )
        if score.exclusive and not config.labels:
            raise ag.OptionError("labels", "these scores sum to one, so one is always high. Name those that open it.")
        columns = [score.labels.index(label) for label in config.labels] or range(score.features)
        self.register_buffer("columns", torch.tensor(columns), persistent=False)

    def compute(self, score: Tensor) -> Tensor:
        chosen = score.reshape(*score.shape[:2], self.input.features).index_select(2, self.columns)
        return (chosen.amax(2, keepdim=True) >= self.config.threshold).float()


class Widened(ag.Windowed):
    def __init__(self, config: ScoreGate.Config, flags: ag.Spec) -> None:
        lead, hold = flags.frames(config.lead, least=0), flags.frames(config.hold, least=0)
        if max(lead, hold) > _MOST_FRAMES:
            raise ag.OptionError(
                "lead" if lead > hold else "hold", f"must be at most {_MOST_FRAMES} of the score's frames."
            )
        super().__init__(config, flags, size=hold + 1 + lead, left=hold)

    def compute(self, frames: Tensor) -> Tensor:
        return self.windows(frames).amax(3)


class Shutter(ag.Gate):
    holds = False
