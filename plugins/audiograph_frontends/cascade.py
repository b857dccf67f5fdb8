"""The stages of a filterbank, joined without masks, so that filters ring on past a recording's edges."""

import itertools
from collections.abc import Callable

from torch import Tensor, nn

import audiograph as ag
from audiograph_frontends.bank import Bank, Smoothing


class Filtering(ag.Windowed):
    """From audio to columns."""

    def __init__(self, audio: ag.Spec, bank: Bank, finish: Callable[[Tensor], Tensor] | None = None) -> None:
        hop, cells = bank.inputs, bank.before + 1 + bank.after
        super().__init__(None, audio, size=cells * hop, hop=hop, left=bank.before * hop, shape=(len(bank.owners),))
        self.bank, self.finish = bank, finish

    def compute(self, frames: Tensor) -> Tensor:
        power = self.bank(frames.unflatten(1, (-1, self.hop)))
        return power if self.finish is None else self.finish(power)

    def learned_filters(self) -> ag.LearnedFilters:
        return self.bank.filters.learned_filters()


class Pooling(ag.Windowed):
    """From columns to frames."""

    def __init__(self, columns: ag.Spec, smoothing: Smoothing) -> None:
        super().__init__(None, columns, size=2 * smoothing.reach + 1, shape=(len(smoothing.log_seconds),))
        self.smoothing = smoothing

    def compute(self, frames: Tensor) -> Tensor:
        return self.smoothing(frames)


class Cascade(ag.Node):
    """Every stage keeps silence silent, so the result is that of audio with silence all around it."""

    def __init__(self, *stages: ag.Windowed) -> None:
        timing = ag.Timing(takes=stages[0].hop, delay=sum(stage.timing.delay for stage in stages))
        super().__init__(None, stages[0].input, shape=stages[-1].output.shape, timing=timing)
        self.stages, self._windows = nn.ModuleList(stages), stages

    def initial_state(self, batch: int) -> ag.State:
        return tuple(itertools.chain(*(stage.initial_state(batch) for stage in self._windows)))

    def length(self, frames: ag.Count) -> ag.Count:
        return self._windows[0].length(frames)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        values, after = inputs.frames, list[Tensor]()
        for stage in self._windows:
            own = state[len(after) : len(after) + 1] if stage.size > 1 else ()
            values, own = stage.step(ag.Inputs((values,), inputs.span), own)
            after += own
        return values, tuple(after)
