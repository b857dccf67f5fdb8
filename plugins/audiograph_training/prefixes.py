"""Wang's training for streams: pairs of prefixes, a consistency loss, and a selector with a cost."""

from typing import Literal

import attrs
import torch
from torch import Tensor

import audiograph as ag
from audiograph_training.objectives import crop_known, crop_targets
from audiograph_training.steering import Steering


@attrs.frozen
class PrefixPairs:
    """Scores two prefixes of each crop, one `step` longer than the other, and asks them to agree.

    With a selector, the loss is the sum over its lengths of their weight times the loss at that length.
    A cached encoder gives every pair in one pass; for a `window` encoder, one pair of each crop is drawn.
    """

    step: ag.Duration = ag.option(ag.Duration("100ms"), "The longest step. At 0ms there is one prefix, and no pair.")
    consistency: float = ag.option(1.0, "Weighs the squared distance between the pair's scores.", low=0)
    activity: bool = ag.option(True, "Skip prefixes before the first sound. A window is taught only what it holds.")
    change: str | None = ag.option(None, "A `change` node. Where it is high, the pair is free to disagree.")
    context: Literal["selected", "longest"] = ag.option("selected", "`longest` leaves the selector out.")
    up_to: ag.Duration | None = ag.option(None, "`longest` takes no length above this, unless all of them are.")
    cost: float = ag.option(0.1, "Weighs the expected context, as a share of the longest.", low=0)
    budget: float = ag.option(0.5, "The share above which the expected context costs far more.", low=0, high=1)
    explore: float = ag.option(0.1, "The share of the encoder's loss that is spread over all lengths.", low=0, high=1)

    def __call__(self, graph: ag.Graph, batch: ag.Batch, loss: ag.Loss) -> Tensor:
        if len(graph.selectors) > 1:
            raise ag.AudiographError("The objective `prefix_pairs` trains at most one selector.")
        if self.up_to is not None and self.context != "longest":
            raise ag.AudiographError("The objective `prefix_pairs` takes `up_to` only with `context: longest`.")
        name, steering = graph.logits, Steering(graph, graph.selectors[0]) if graph.selectors else None
        shared = steering.shared if steering else [name]
        found = graph(batch.audio, batch.lengths, outputs=[*shared, *([self.change] if self.change else [])])
        given, known = {key: found[key].values for key in shared}, crop_known(batch)[:, None]
        exclusive = graph.scores.exclusive
        counts = graph.plan([name]).lengths(batch.lengths)[0]
        first, second, weight = self._pairs(graph, batch, counts, steering is not None and steering.per_decision)
        times = graph.scores.seconds(second.double())
        steady = torch.ones_like(weight) if self.change is None else _steadiness(found[self.change], times)

        def terms(logits: Tensor, window: float | None = None) -> Tensor:
            """`[batch, pairs]`. Each frame of `logits` has heard a `window` of seconds, or else the whole prefix."""
            pair = [logits.take_along_dim(at[:, :, None], 1) for at in (first, second)]
            before, after = (each.softmax(2) if exclusive else each.sigmoid() for each in pair)
            labels = batch.labels[:, None] * (1 if window is None else _heard(graph, batch, logits.shape[1], window))
            targets = crop_targets(batch.with_(labels=labels), exclusive).expand_as(logits)
            wanted = (targets.take_along_dim(at[:, :, None], 1) for at in (first, second))
            supervised = sum((loss(*both, exclusive) * known).sum(2) for both in zip(pair, wanted, strict=True))
            return supervised + self.consistency * steady * (after - before).square().sum(2)

        if steering is None:
            return (terms(given[name]) * weight).sum()
        decisions = found[steering.selector]
        used = torch.cat([first, second], 1) if self.step.amount else first
        choices, limited = self._choices(graph.nodes[steering.selector]), self.activity and steering.per_decision
        windows = [float(decisions.spec.choices[choice]) if limited else None for choice in choices]
        passes = steering.by_choice(batch, name, given, choices, used)
        by_length = torch.stack([terms(*each) for each in zip(passes, windows, strict=True)], 2)
        if self.context == "longest":
            return (by_length[:, :, 0] * weight).sum()
        return self._selected(decisions, times, by_length, weight)

    def _choices(self, selector: ag.Node) -> range:
        frames, lengths = selector.input, selector.output.choices
        if self.context == "selected":
            return range(len(lengths))
        most = frames.frames(self.up_to) / frames.rate if self.up_to else lengths[-1]
        choice = sum(length <= most for length in lengths[1:])
        return range(choice, choice + 1)

    def _pairs(self, graph: ag.Graph, batch: ag.Batch, counts: Tensor, one: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The last frames of the shorter and of the longer prefixes, and weights that sum to one."""
        (frames,) = graph.plan([graph.logits]).lengths(batch.audio.shape[1])
        first = torch.arange(frames, device=counts.device).expand(len(counts), -1)
        weight, last = (first < counts[:, None]).float(), counts[:, None] - 1
        if self.activity:
            sounded = (batch.activity_at(graph.scores.seconds(first[0].double())) == 1).any(2).cummax(1).values
            weight = weight * (sounded | ~(sounded * weight).any(1, keepdim=True))
        if one:
            first = (weight * (1 + torch.rand_like(weight))).argmax(1, keepdim=True)
            weight = torch.ones_like(weight[:, :1])
        most = graph.scores.frames(self.step) if self.step.amount else 0
        step = torch.randint_like(counts, min(1, most), most + 1)
        return (
            first.minimum(last),
            (first + step[:, None]).minimum(last),
            weight / weight.sum(1, keepdim=True) / len(weight),
        )

    def _selected(self, decisions: ag.Frames, times: Tensor, by_length: Tensor, weight: Tensor) -> Tensor:
        chances = decisions.values.take_along_dim(decisions.index_at(times)[:, :, None], 1)
        spread = torch.lerp(chances, torch.full_like(chances, 1 / chances.shape[2]), self.explore)
        # Over all decisions, not only the scored ones: silence costs time too.
        usage, lengths = decisions.values.sum((0, 1)) / decisions.lengths.sum(), decisions.spec.choices
        share = torch.stack([own * float(each / max(lengths)) for own, each in zip(usage, lengths, strict=True)]).sum()
        return ((spread * by_length).sum(2) * weight).sum() + self.cost * share + 5 * (share - self.budget).relu()


def _heard(graph: ag.Graph, batch: ag.Batch, frames: int, window: float) -> Tensor:
    """`[batch, frames, classes]`: whether each sounds in the last `window` seconds.

    A silent window that is taught its crop's label makes silence vote for the class with the most pauses.
    """
    times = graph.scores.seconds(torch.arange(frames, device=batch.audio.device).double())
    ages, activity = times[:, None] - times, batch.activity_at(times)
    sounds = activity == 1 if graph.scores.exclusive else activity != 0  # a softmax's "none" only means unsure
    return ((ages >= 0) & (ages < window)).float() @ sounds.float() > 0


def _steadiness(change: ag.Frames, times: Tensor) -> Tensor:
    """1 up to the batch's mean change, and falling to 0 above it."""
    values = change.values.detach().flatten(2).mean(2)
    mean = values.sum() / change.lengths.sum()
    return (-2 * (values.take_along_dim(change.index_at(times), 1) / mean.clamp(min=1e-12) - 1).relu()).exp()
