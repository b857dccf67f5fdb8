"""The `train:` section."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import attrs

from audiograph.core.duration import Duration
from audiograph.core.errors import PipelineError, suggest
from audiograph.core.options import option
from audiograph.pipeline.convert import structure, unstructure
from audiograph.pipeline.document import Key
from audiograph.pipeline.raw import RawPipeline

if TYPE_CHECKING:
    from audiograph.training.batch import Augmentation, Loss, Objective

_SECTIONS = ("augment", "stages", "objective", "loss", "distill", "degrade", "heads")


@attrs.frozen
class StageSettings:
    """What a stage may set for itself."""

    optimizer: Literal["adamw", "muon"] = option("adamw", "`muon` steps the hidden matrices, and AdamW the rest.")
    lr: float = option(2e-3, "The highest learning rate.", low=0)
    tune_lr: float | None = option(None, "The rate of trained weights, as a share of their RMS. Else `lr`.", low=0)
    node_lr: dict[str, float] = option(attrs.Factory(dict), "Other rates, by node or `node.part`.", low=0)
    schedule: Literal["cosine", "linear", "constant"] = option("cosine", "How the rate falls after `warmup`.")
    warmup: float = option(0.1, "The share of the steps over which the rate rises.", low=0, high=1)
    weight_decay: float = option(0.05, "Decoupled, and on matrices and kernels only.", low=0)
    freeze: tuple[str, ...] = option((), "Nodes or `node.part`s whose weights and statistics stay as they are.")
    share: float = option(1.0, "A stage's part of the steps, relative to the other stages.", low=1e-6)


@attrs.frozen
class Settings:
    steps: int | None = option(None, "Optimiser steps. By default they follow the dataset's size.", low=1)
    effort: float = option(1.0, "Scales the default `steps`: 50 times the root of the data's seconds.", low=0, high=1e4)
    brief: bool = option(False, "Fewer default steps where about an hour or less is labelled without times.")
    batch: int = option(32, "Crops in a step.", low=1, high=65536)
    crop: Duration = option(Duration("2s"), "The longest stretch taken from a recording.")
    balance: bool = option(True, "Draw every class equally often.")
    average: float = option(0.2, "The share of the last stage whose weights are averaged.", low=0, high=1)
    validation: float | Literal["auto"] = option(
        0.1,
        "The share that validates, unless the dataset has its own. `auto` is 0.1 from 50 examples a label, else 0.",
        low=0,
        high=0.5,
    )
    on: float | None = option(None, "The trained labels' threshold. By default, the events node's.", low=0, high=1)
    marked_on: float | None = option(
        None, "That of labels that have times; a handful of marks get 0.6 of it. By default, `on`.", low=0, high=1
    )
    thresholds: bool = option(True, "Choose each label's `on` threshold on the validation data.")
    short_boost: float = option(
        1.0, "Multiplies `tune_lr` as far as the examples are marks under 1 s.", low=1, high=100
    )
    freeze_loaded: tuple[str, ...] = option((), "As `freeze`, but only those whose weights come from a model.")
    shortcut: str | None = option(
        None, "An earlier node that the trained classifier reads too, on its port `shortcut`."
    )
    background: str | None = option(None, "A folder of audio with none of the classes, in place of unmarked time.")
    presume: bool = option(True, "With few examples, recordings without labels serve as presumed background.")
    background_share: float = option(0.0, "The least share of crops that are background, if any is.", low=0, high=0.9)
    silence: float = option(
        0.04, "The share of crops that teach a softmax to choose no label in silence.", low=0, high=0.5
    )
    precision: Literal["auto", "float32", "mixed"] = option(
        "auto", "`mixed` trains some nodes in bfloat16. `auto` does where the device has it."
    )
    capture: bool = option(False, "On a GPU, record a whole step once, and replay it as a CUDA graph.")
    seed: int = option(0, "Seeds the weights, the crops and the augmentations.", low=0)


@attrs.frozen
class DistillSettings:
    """How `distill` copies a teacher."""

    temperature: float = option(1.0, "Divides both models' logits, so that faint scores count for more.", low=0.1)
    embedding: float = option(1.0, "Weighs the embeddings' squared error, as a share of their variance.", low=0)
    window: Duration | None = option(None, "The student's embedding is averaged over this. By default, its `pool`.")
    labelled: float = option(0.25, "The share of each batch that is drawn from `--labelled`.", low=0, high=1)
    truth: float = option(1.0, "Weighs the loss on those true labels.", low=0)
    absent: tuple[str, ...] = option((), "Labels of `--labelled` that the unlabelled audio is known not to hold.")


@attrs.frozen
class Stage:
    name: str
    settings: StageSettings
    objective: Objective | None = None  # None: the one that suits the scores
    loss: Loss | None = None


@attrs.frozen
class HeadSettings:
    """What one of several heads may set for itself, beside its `objective` and `loss`."""

    weight: float = option(1.0, "Multiplies its loss.", low=0)


@attrs.frozen
class HeadRecipe:
    settings: HeadSettings = attrs.Factory(HeadSettings)
    objective: Objective | None = None  # None: the stage's
    loss: Loss | None = None


@attrs.frozen
class Recipe:
    settings: Settings
    augmentations: dict[str, Augmentation]
    stages: tuple[Stage, ...]
    distill: DistillSettings
    degradations: dict[str, Augmentation]  # what only the student hears
    heads: dict[str, HeadRecipe]
    written: dict[str, Any]  # all of the above as plain data


def read_recipe(raw: RawPipeline) -> Recipe:
    given = raw.train
    known = {*attrs.fields_dict(Settings), *attrs.fields_dict(StageSettings), *_SECTIONS}
    for key in given:
        if key not in known:
            raise raw.places.error(("train", str(key)), f"`train` has no option `{key}`. {suggest(key, known)}")
    with raw.places.blame("train"):
        settings = structure(Settings, {k: v for k, v in given.items() if k in attrs.fields_dict(Settings)})
    with raw.places.blame("train", "distill"):
        distill = structure(DistillSettings, _section(raw, "distill"))
    (augmentations, augment), (degradations, degrade) = (_augmentations(raw, key) for key in ("augment", "degrade"))
    shared = {k: v for k, v in given.items() if k in (*attrs.fields_dict(StageSettings), "objective", "loss")}
    for_all, made, written = _with_loss(raw, StageSettings, shared, ())
    whole = Stage("training", for_all, **made)
    written = unstructure(settings) | written | {"augment": augment}
    if "distill" in given or degrade:
        written |= {"distill": unstructure(distill), "degrade": degrade}
    stages = []
    for name, own in _section(raw, "stages").items():
        if not isinstance(own, Mapping):
            raise raw.places.error(("train", "stages", name), "a stage is a map, such as {share: 0.5, lr: 1e-3}.")
        stage, made, plain = _with_loss(raw, StageSettings, shared | dict(own), ("stages", name))
        stages.append(Stage(name, stage, **made))
        written.setdefault("stages", {})[name] = {key: plain[key] for key in own}
    heads = {}
    for name, own in _section(raw, "heads").items():
        heads[name], written.setdefault("heads", {})[name] = _head(raw, name, own)
    return Recipe(settings, augmentations, tuple(stages or [whole]), distill, degradations, heads, written)


def _head(raw: RawPipeline, name: str, options: Any) -> tuple[HeadRecipe, dict[str, Any]]:
    key = ("train", "heads", name)
    heads = {each: node.kind for each, node in raw.nodes.items() if node.kind.role == "head"}
    if name not in heads:
        raise raw.places.error(key, f"there is no head `{name}`. {suggest(name, heads)}")
    if not isinstance(options, Mapping):
        raise raw.places.error(key, "a head's settings are a map, such as {loss: focal, weight: 0.5}.")
    settings, made, plain = _with_loss(raw, HeadSettings, options, ("heads", name))
    for kind, plugin in made.items():
        if targets_of(plugin) != heads[name].targets:
            message = f"`{plain[kind]['type']}` is for {targets_of(plugin)}, and `{name}` learns {heads[name].targets}."
            raise raw.places.error((*key, kind), message)
    return HeadRecipe(settings, **made), plain


def targets_of(plugin: object) -> str:
    """What a loss or an objective is made for."""
    return getattr(plugin, "targets", "labels")


def _augmentations(raw: RawPipeline, section: str) -> tuple[dict[str, Augmentation], dict[str, Any]]:
    made = {n: _plugin(raw, "augmentation", n, v, (section, n)) for n, v in _section(raw, section).items()}
    return {name: plugin for name, (plugin, _) in made.items()}, {name: plain for name, (_, plain) in made.items()}


def _section(raw: RawPipeline, name: str) -> dict[str, Any]:
    section = raw.train.get(name, {})
    if not isinstance(section, Mapping):
        raise raw.places.error(("train", name), f"`{name}` is a map, with a `name: {{...}}` on each line.")
    return {str(key): value for key, value in section.items()}


def _with_loss(
    raw: RawPipeline, kind: type, options: Mapping[str, Any], key: Key
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """A stage's or a head's settings, the `objective` and `loss` that it names, and all of them as plain data."""
    rest, made, plain = dict(options), {}, {}
    for name in (name for name in ("objective", "loss") if name in options):
        made[name], plain[name] = _plugin(raw, name, None, rest.pop(name), (*key, name))
    with raw.places.blame("train", *key):
        settings: Any = structure(kind, rest)
    return settings, made, unstructure(settings) | plain


def _plugin(raw: RawPipeline, kind: str, default: str | None, value: Any, key: Key) -> tuple[Any, dict[str, Any]]:
    """Written as a type's name, or as a map of its options."""
    with raw.places.blame("train", *key):
        given = dict(value) if isinstance(value, Mapping) else {"type": value}
        name = given.pop("type", default)
        if name is None:
            raise PipelineError(f"the {kind} needs a `type`. {suggest('', raw.registry.offers(kind))}")
        made = structure(raw.registry.find(kind, str(name)).value, given)
    return made, {"type": name, **unstructure(made)}
