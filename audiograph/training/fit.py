"""The optimisation loop. All randomness derives from the seed and the step, so a run can resume exactly."""

import hashlib
import itertools
import logging
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from audiograph.core.errors import AudiographError, suggest
from audiograph.core.progress import Progress
from audiograph.graph.steppers import step_in_pieces
from audiograph.pipeline.recipe import HeadRecipe, Recipe, Settings, Stage, targets_of
from audiograph.runtime.fixed import FixedPass
from audiograph.runtime.graph import Graph
from audiograph.runtime.offline import TrainingPass
from audiograph.training.batch import Batch, Objective
from audiograph.training.captured import CapturedStep, Step, own_stream
from audiograph.training.channels import augmented
from audiograph.training.checkpoint import Checkpoint
from audiograph.training.history import History
from audiograph.training.mixed import step_mixed
from audiograph.training.optimiser import Optimiser
from audiograph.training.precision import has_bfloat16
from audiograph.training.silence import with_silence
from audiograph.training.team import current_team

_NORM_BATCHES = 30
_CURVE_POINTS = 10
_SAVE_SECONDS = 15
_COPY_STEPS = 200  # workers on unlike processors round differently, and would slowly drift apart
_FORGET_STEPS = 50
_FALLS: dict[str, Callable[[float], float]] = {
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "linear": lambda done: 1 - done,
    "constant": lambda _: 1,
}
_USUAL = {
    "labels": {"objective": "frames", "loss": "binary"},
    "exclusive": {"objective": "clip", "loss": "cross_entropy"},
    "numbers": {"objective": "numbers", "loss": "huber"},
}
log = logging.getLogger(__name__)


class Draws(Protocol):
    def draw(self, size: int, random: np.random.Generator) -> Batch: ...


class Fit:
    """Trains `graph` in place, on each head's `crops`. `validate` scores it in eval mode, for the learning curve only.

    `loaded` names the weights that come from a trained model. An `objective` takes the place of the recipe's,
    and a `recipe` that of the graph's.
    """

    def __init__(
        self,
        graph: Graph,
        crops: Mapping[str, Draws],
        steps: int,
        checkpoint: Checkpoint,
        validate: Callable[[], dict[str, float]],
        progress: Progress,
        loaded: Collection[str] = (),
        objective: Objective | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        self.graph, self.crops, self.steps = graph, crops, steps
        self.checkpoint, self.validate, self.progress = checkpoint, validate, progress
        self.recipe, self.loaded, self.objective = recipe or graph.pipeline.recipe, loaded, objective
        self.weights = {name: p for name, p in graph.nodes.named_parameters() if p.requires_grad}
        self.average = {name: p.detach().clone() for name, p in self.weights.items()}
        self.team, self.history = current_team(), History(checkpoint.path.parent)
        self.rows = -(-self.recipe.settings.batch // len(crops))  # for each head, in the whole team
        self.generator, self.step = torch.Generator(graph.device), 0
        self.losses: list[float] = []  # since the curve's last point
        self.curve: list[dict[str, float]] = []
        self._moments: dict[str, Tensor] = {}  # a resumed optimiser's state
        for stage in self.recipe.stages:
            if stage.loss and targets_of(stage.loss) not in {graph.nodes[head].targets for head in crops}:
                message = f"this loss is for {targets_of(stage.loss)}, and no head learns those. Remove it."
                raise graph.pipeline.places.error(("train", "loss"), message)
            for option in ("freeze", "node_lr"):
                for name in getattr(stage.settings, option):
                    self._module(name, option)

    def run(self) -> list[dict[str, float]]:
        """Returns the learning curve."""
        self._resume()
        if self.team.leads:
            self.history.write(self.curve)
        precision = self.recipe.settings.precision
        self.mixed = has_bfloat16(self.graph.device) if precision == "auto" else precision == "mixed"
        shares = list(itertools.accumulate((stage.settings.share for stage in self.recipe.stages), initial=0.0))
        bounds = [round(self.steps * share / shares[-1]) for share in shares]
        self._began = self._saved = time.monotonic()
        self._first_step = self.step
        stepper, self.captures = step_mixed if self.mixed else step_in_pieces, self._may_capture()
        self.graph.training_pass = FixedPass(stepper) if self.captures else TrainingPass(stepper)
        with own_stream(self.graph.device) if self.captures else nullcontext():
            for stage, (first, end) in zip(self.recipe.stages, itertools.pairwise(bounds), strict=True):
                if self.step < end:
                    self._run_stage(stage, first, end)
                elif first == end:
                    log.warning(
                        "The stage `%s` gets none of the steps, so it is left out. Raise `train.steps`.", stage.name
                    )
        with torch.no_grad():
            for name, weight in self.weights.items():
                weight.copy_(self.average[name]).requires_grad_()
            self._recompute_statistics(self.recipe.stages[-1])
        self.graph.training_pass = TrainingPass(stepper)
        self.team.copy_from_leader(self.graph.nodes.state_dict().values())
        self.graph.eval()
        return self.curve

    def _may_capture(self) -> bool:
        """A team's exchange and a teacher wait for the GPU, and the channels of a crop rewind their generator."""
        graph = self.graph
        if not (graph.on_gpu and self.recipe.settings.capture):
            return False
        if self.team.size > 1 or self.objective or graph.pipeline.nodes[graph.source].instance.output.channels > 1:
            log.warning("The step is not captured: that needs one worker and one channel, and no teacher.")
            return False
        return True

    def _run_stage(self, stage: Stage, first: int, end: int) -> None:
        optimiser = Optimiser(self.graph, self.weights, stage.settings, self.mixed, self.loaded)
        optimiser.restore(self._moments)
        self._moments = {}
        step: Step = partial(self._learn, stage, optimiser)
        step = CapturedStep(step, self.generator) if self.captures else step
        averaged_from = self.steps - self.recipe.settings.average * (end - first) if end == self.steps else math.inf
        self._train_mode(stage)
        batches = self._draw(self.step)
        while self.step < end:
            share = 1 / (math.floor(max(0, self.step - averaged_from)) + 1)
            loss = step(batches, torch.tensor([_rate(stage, self.step - first, end - first), share]))
            if self.step % _COPY_STEPS == 0:
                self.team.copy_from_leader(self.weights.values())
            self.step += 1
            if self.step % _FORGET_STEPS == 0:
                optimiser.forget_faint()
            batches = self._draw(self.step)  # while a GPU still works
            self.losses.append(loss.item())
            if not math.isfinite(self.losses[-1]):
                raise AudiographError(f"The loss became {self.losses[-1]} at step {self.step}. Try a lower `train.lr`.")
            if self.team.leads:
                self._report(stage)
                if time.monotonic() - self._saved > _SAVE_SECONDS:
                    self._save(optimiser if self.step < end else None)

    def _learn(self, stage: Stage, optimiser: Optimiser, batches: Sequence[Batch], numbers: Tensor) -> Tensor:
        """One step. `numbers` scale the learning rates, and give the new weights' share in their average."""
        factor, share = numbers.to(self.graph.device)
        loss = self._loss(stage, batches)
        loss.backward()
        loss = self.team.average(self.weights.values(), loss, self.team.part_of(self.rows) / self.rows)
        optimiser.step(factor)
        with torch.no_grad():
            changes = torch._foreach_sub(list(self.weights.values()), list(self.average.values()))
            torch._foreach_mul_(changes, share)
            torch._foreach_add_(list(self.average.values()), changes)
        return loss.detach()

    def _draw(self, step: int) -> list[Batch]:
        """Seeds the step, and draws each head's crops. The heads share the batch's size."""
        random = np.random.default_rng([self.recipe.settings.seed, step, self.team.rank])
        torch.manual_seed(random.integers(2**62))
        self.generator.manual_seed(int(random.integers(2**62)))
        batches = [crops.draw(self.team.part_of(self.rows), random) for crops in self.crops.values()]
        return [batch.with_(audio=batch.audio.pin_memory()) for batch in batches] if self.captures else batches

    def _loss(self, stage: Stage, batches: Sequence[Batch]) -> Tensor:
        losses = []
        for head, batch in zip(self.crops, batches, strict=True):
            own = self.recipe.heads.get(head, HeadRecipe())
            with self.graph.using_head(head):
                objective = self.objective or own.objective or self._suiting("objective", stage.objective)
                loss = own.loss or self._suiting("loss", stage.loss)
                losses.append(own.settings.weight * objective(self.graph, self._augmented(batch), loss))
        return torch.stack(losses).sum()

    def _suiting(self, kind: str, given: Any) -> Any:
        """The stage's objective or loss, if it is made for the head's targets; or else the usual one."""
        if given is not None and targets_of(given) == self.graph.targets:
            return given
        usual = _USUAL["exclusive" if self.graph.scores.exclusive else self.graph.targets][kind]
        return self.graph.pipeline.registry.find(kind, usual).value()

    def _augmented(self, batch: Batch) -> Batch:
        batch, generator = batch.to(self.graph.device), self.generator
        for augmentation in self.recipe.augmentations.values():
            changed = augmented(augmentation, batch, generator)
            batch = changed if batch.numbers is None else changed.unmixed(batch)  # a mixture has no one number
        if self.recipe.settings.silence and self._needs_silence():
            batch = with_silence(batch, self.recipe.settings.silence, generator)
        for degradation in self.recipe.degradations.values():
            batch = augmented(degradation, batch.with_(clean=batch.audio) if batch.clean is None else batch, generator)
        return batch

    def _needs_silence(self) -> bool:
        """A softmax on audio does. A student learns silence from its teacher."""
        return (
            self.graph.scores.exclusive and self.graph.source == self.graph.pipeline.source and self.objective is None
        )

    def _module(self, name: str, option: str) -> nn.Module:
        modules = dict(self.graph.nodes.named_modules())
        if not name or name not in modules:
            known = [key for key in modules if key and key.count(".") < 2]
            raise self.graph.pipeline.places.error(("train", option), f"there is no `{name}`. {suggest(name, known)}")
        return modules[name]

    def _train_mode(self, stage: Stage) -> None:
        self.graph.train()
        for name in (*stage.settings.freeze, *self.graph.frozen):
            self._module(name, "freeze").eval()

    def _recompute_statistics(self, stage: Stage) -> None:
        """Batch norm's statistics belong to the weights that were averaged away."""
        self._train_mode(stage)
        norms = [m for m in self.graph.modules() if isinstance(m, nn.BatchNorm1d) and m.training]
        for norm in norms:
            norm.reset_running_stats()
        for batch in range(min(_NORM_BATCHES, self.steps) if norms else 0):
            for norm in norms:
                norm.momentum = 1 / (batch + 1)
            self._loss(stage, self._draw(self.steps + batch))

    def _report(self, stage: Stage) -> None:
        loss = float(np.mean(self.losses[-50:]))
        self.progress(stage.name, self.step, self.steps, f"loss {loss:.3f}")
        if self.step == self._first_step + 5:
            self._began = time.monotonic()
        if self.step == self._first_step + 15:
            minutes = (time.monotonic() - self._began) / 10 * (self.steps - self.step) / 60
            log.info("The remaining %d steps will take about %.1f min.", self.steps - self.step, minutes)
        if self.step * _CURVE_POINTS // self.steps > (self.step - 1) * _CURVE_POINTS // self.steps:
            self.graph.eval()
            point = {"step": self.step, "loss": float(np.mean(self.losses)), **self.validate()}
            self.curve.append({key: round(value, 4) for key, value in point.items()})
            self.history.write(self.curve)
            self.losses = []
            self._train_mode(stage)
            log.info("%s", ", ".join(f"{key.replace('_', ' ')} {value:g}" for key, value in self.curve[-1].items()))

    def _save(self, optimiser: Optimiser | None) -> None:
        moments = optimiser.moments() if optimiser else {}
        groups = {"graph": self.graph.nodes.state_dict(), "average": self.average, "moments": moments}
        self.checkpoint.save(groups, {"step": self.step, "losses": self.losses, "curve": self.curve})
        self._saved = time.monotonic()

    def _resume(self) -> None:
        if len({*self.team.gathered(self.checkpoint.key)}) > 1:
            raise AudiographError("The workers differ in their data, their pipeline or their release of audiograph.")
        if saved := self.team.from_leader(self.checkpoint.load() if self.team.leads else None):
            groups, notes = saved
            self.graph.nodes.load_state_dict(groups["graph"])
            self.average = {name: groups["average"][name].to(self.graph.device) for name in self.weights}
            self._moments = groups.get("moments", {})
            self.step, self.losses, self.curve = notes["step"], notes["losses"], notes["curve"]
            log.info("Resuming from step %d.", self.step)


def _rate(stage: Stage, done: int, steps: int) -> float:
    """The share of the highest learning rate, after `done` of a stage's `steps`."""
    warmup = stage.settings.warmup * steps
    if done < warmup:
        return (done + 1) / (warmup + 1)
    return _FALLS[stage.settings.schedule]((done - warmup) / (steps - warmup))


def steps_for(settings: Settings, seconds: float, timed: bool = True) -> int:
    """For so much audio, whose labels may be `timed`."""
    most = max(1000, 0.8 * seconds) if settings.brief and not timed else math.inf
    return settings.steps or max(int(round(settings.effort * min(50 * math.sqrt(seconds), most, 10_000), -2)), 300)


def weights_digest(graph: Graph) -> str:
    digest = hashlib.sha256()
    for tensor in graph.nodes.state_dict().values():
        digest.update(tensor.numpy(force=True).tobytes())
    return digest.hexdigest()[:16]
