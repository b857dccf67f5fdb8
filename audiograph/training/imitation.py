"""The objective of `distill`: a student's scores and embeddings against a teacher's."""

import logging
import math

import soxr
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from audiograph.core.errors import AudiographError
from audiograph.core.frames import Frames
from audiograph.data.dataset import UNSURE
from audiograph.runtime.graph import Graph
from audiograph.training.batch import Batch, Loss

log = logging.getLogger(__name__)


class Imitation:
    """Each of the teacher's frames is set against the student's frame that ends with it.

    `known` are the labels of a batch's `activity`. Where that is sure, it takes the teacher's place.
    """

    def __init__(self, student: Graph, teacher: Graph, known: list[str]) -> None:
        self.teacher, self.settings = teacher, student.pipeline.recipe.distill
        labels = student.scores.labels
        self.copied, self.known = [teacher.scores.labels.index(n) for n in labels], [labels.index(n) for n in known]
        self.ours, self.theirs = [student.logits], [teacher.head]
        ours, theirs = _embedding(student), _embedding(teacher)
        if ours and theirs and student.nodes[ours].output.features == teacher.nodes[theirs].output.features:
            if self.settings.embedding:
                log.info("`%s` learns the teacher's `%s` as well.", ours, theirs)
                self.ours.append(ours)
                self.theirs.append(theirs)
        else:
            size = (
                f"has {teacher.nodes[theirs].output.features} values, unlike the student's" if theirs else "is unknown"
            )
            log.info("Only the scores are copied: the teacher's embedding %s.", size)
        window = self.settings.window or getattr(student.pipeline.nodes[student.head].config, "pool", None)
        self.window = student.scores.frames(window) if window else 1

    def __call__(self, graph: Graph, batch: Batch, loss: Loss) -> Tensor:
        # A teacher with a longer hop starts a random number of the student's frames early, so that each gets its turn.
        turns = math.ceil(graph.scores.rate / self.teacher.scores.rate)
        lead = float(int(torch.randint(turns, ())) / graph.scores.rate)
        (logits, *embedding), (scores, *taught) = self._run(graph, batch, lead)
        exclusive, softer = graph.scores.exclusive, self.settings.temperature

        middles = logits.times[0] + float(1 / logits.spec.rate) / 2
        truth = torch.full_like(logits.values, UNSURE)
        truth[:, :, self.known] = batch.activity_at(middles)
        sure = truth != UNSURE
        if exclusive:
            sure = (truth == 1).any(2, keepdim=True)
            truth = (truth == 1) / (truth == 1).sum(2, keepdim=True).clamp(min=1)
        total = self.settings.truth * (loss(logits.values, truth, exclusive) * sure).sum(2).mean()

        ours, theirs = _ending_together(logits, scores, lead)
        targets = _softened(scores.values[:, theirs][:, :, self.copied], softer, exclusive)
        # Less the loss of a perfect copy, so that the number shown falls towards zero.
        perfect = targets.clamp(min=1e-7).log() if exclusive else targets.logit(1e-7)
        terms = loss(logits.values[:, ours] / softer, targets, exclusive) - loss(perfect, targets, exclusive)
        total += softer**2 * (terms * ~sure[:, ours]).sum(2).mean()
        if embedding:
            total += self.settings.embedding * self._distance(embedding[0], taught[0], lead)
        return total

    @torch.no_grad()
    def agreement(self, graph: Graph, batch: Batch) -> dict[str, float]:
        """How often both give the same label the highest score, and how much of the embedding is missed."""
        (logits, *embedding), (scores, *taught) = self._run(graph, batch, 0)
        ours, theirs = _ending_together(logits, scores, 0)
        same = logits.values[:, ours].argmax(2) == scores.values[:, theirs][:, :, self.copied].argmax(2)
        found = {"validation_agreement": same.float().mean().item()}
        if embedding:
            found["validation_embedding_error"] = self._distance(embedding[0], taught[0], 0).item()
        return found

    def _run(self, student: Graph, batch: Batch, lead: float) -> tuple[list[Frames], list[Frames]]:
        clean = batch.audio if batch.clean is None else batch.clean
        with torch.no_grad():
            clean = pad(clean, (round(lead * batch.sample_rate), 0))
            theirs = self.teacher(_heard(self.teacher, clean, batch.sample_rate), outputs=self.theirs)
        ours = student(_heard(student, batch.audio, batch.sample_rate), outputs=self.ours)
        return list(ours.values()), list(theirs.values())

    def _distance(self, embedding: Frames, taught: Frames, lead: float) -> Tensor:
        window = min(self.window, embedding.values.shape[1])
        ours, theirs = _ending_together(embedding, taught, lead)
        whole = ours >= min(window - 1, int(ours.max()))
        means = avg_pool1d(embedding.values.flatten(2).mT, window, 1).mT[:, (ours[whole] - window + 1).clamp(min=0)]
        wanted = taught.values.flatten(2)[:, theirs[whole]]
        # The second term bounds the loss of a batch whose crops are all alike.
        variance = wanted.var((0, 1), correction=0).mean() + 0.01 * wanted.square().mean()
        return (means - wanted).square().mean() / variance.clamp(min=1e-12)


def _embedding(graph: Graph) -> str | None:
    """What its classifier reads, or else the node of that name."""
    pipeline = graph.pipeline
    name = pipeline.nodes[graph.head].inputs[0] if pipeline.heads else "embedding"
    return name if name in pipeline.nodes and name != graph.source else None


def _heard(graph: Graph, audio: Tensor, rate: int) -> Tensor:
    """At the graph's rate, and without the last sample, which would only start a frame that has no audio."""
    if graph.sample_rate != rate:
        audio = torch.from_numpy(soxr.resample(audio.numpy(force=True).T, rate, graph.sample_rate).T.copy())
    return audio[:, :-1]


def _ending_together(ours: Frames, theirs: Frames, lead: float) -> tuple[Tensor, Tensor]:
    """The numbers of such frames, in pairs. Their audio starts `lead` seconds before ours."""
    ends = theirs.times[0] + float(1 / theirs.spec.rate) - lead
    index = ((ends - float(ours.spec.origin)) * float(ours.spec.rate)).round().long() - 1
    (paired,) = torch.where((index >= 0) & (index < ours.values.shape[1]))
    if not len(paired):
        raise AudiographError("None of the teacher's frames ends within a crop. Raise `train.crop`, or lower its hop.")
    return index[paired], paired


def _softened(scores: Tensor, temperature: float, exclusive: bool) -> Tensor:
    if exclusive:
        return (scores.clamp(min=1e-30).log() / temperature).softmax(2)
    return (scores.clamp(0, 1).logit() / temperature).sigmoid()
