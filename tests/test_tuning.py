"""Training on from a model: its weights, its rates and its thresholds."""

import shutil

import numpy as np
import pytest
import torch

import audiograph as ag
import helpers
from audiograph.pipeline.document import read_document
from audiograph.pipeline.model import read_weights, save_model

STILL = {"train.steps": 2, "train.lr": 0, "train.weight_decay": 0}
FIRST = "stem.layer1.conv.weight"


def weights(model):
    return read_weights(model)[0]


def note(model):
    return read_document(model / "pipeline.yaml").data["trained"]


def events(graph):
    return graph.pipeline.nodes["events"].config


@pytest.fixture
def renamed(beeps, tmp_path):
    shutil.copytree(beeps / "low", tmp_path / "data" / "low")
    shutil.copytree(beeps / "high", tmp_path / "data" / "whistle")
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("init", "settings", "kept"), [(None, {}, True), ("none", {}, False), (None, {"frontend.f_max": 3000}, False)]
)
def test_a_model_starts_from_its_own_weights_while_they_are_right(model, beeps, tmp_path, init, settings, kept):
    ag.train(model, beeps, tmp_path, STILL | settings, init=init)
    assert torch.equal(weights(tmp_path)[FIRST], weights(model)[FIRST]) == kept
    assert note(tmp_path)["start"] == (model.name if kept else "random weights")


def test_a_change_spoils_only_the_nodes_from_there_on(model, beeps, tmp_path, caplog):
    ag.train(model, beeps, tmp_path, STILL | {"scores.pooling": "max"})
    assert torch.equal(weights(tmp_path)[FIRST], weights(model)[FIRST])
    assert "`scores` starts at random, since `scores` has another `pooling`" in caplog.text


def tuning_rate(model, data, out):
    """AdamW's first step moves each weight by its rate."""
    settings = {"train.steps": 1, "train.warmup": 0, "train.optimizer": "adamw", "train.tune_lr": 0.01}
    ag.train(model, data, out, STILL | settings | {"train.short_boost": 4})
    old, new = weights(model)[FIRST], weights(out)[FIRST]
    return ((new - old).abs().median() / old.square().mean().sqrt()).item()


def test_only_loaded_tensors_learn_at_the_tuning_rate(model, renamed, tmp_path):
    assert tuning_rate(model, renamed, tmp_path / "m") == pytest.approx(0.01, rel=0.01)
    head = "scores.head.linear.weight"
    assert torch.equal(weights(tmp_path / "m")[head][0], weights(model)[head][1])


@pytest.mark.parametrize(("lengths", "rate"), [((0.3, 0.6), 0.04), ((0.3, 1.2), 0.02), ((1.1, 1.2), 0.01)])
def test_short_marks_raise_the_tuning_rate(model, tmp_path, lengths, rate):
    calls = [("high", at, at + length) for at, length in zip((0.5, 2.2), lengths, strict=True)]
    helpers.write(tmp_path / "data" / "a.wav", helpers.scene(calls))
    (tmp_path / "data" / "a.txt").write_text("".join(f"{on}\t{off}\tcall\n" for _, on, off in calls))
    assert tuning_rate(model, tmp_path / "data", tmp_path / "m") == pytest.approx(rate, rel=0.01)


@pytest.mark.parametrize(("timed", "steps"), [(False, 1000), (True, 1400)])
def test_a_brief_recipe_is_shorter_only_for_labels_without_times(model, tmp_path, timed, steps):
    for label in ("high", "low"):
        helpers.write(tmp_path / "data" / label / "a.wav", np.resize(helpers.scene(), 400 * helpers.RATE))
        if timed:
            (tmp_path / "data" / label / "a.txt").write_text(f"1\t2\t{label}\n")

    def stop(what, done, total, note=""):
        if note.startswith("loss"):
            raise InterruptedError(total)

    settings = {"train.steps": None, "train.brief": True}
    with pytest.raises(InterruptedError, match=f"^{steps}$"):
        ag.train(model, tmp_path / "data", tmp_path / "m", settings, fold="none", progress=stop)


def test_validation_moves_a_models_thresholds_and_never_the_users(model, beeps, tmp_path):
    wrong = tmp_path / "wrong"
    save_model(ag.load(model, {"events.on": 1.0}).pipeline, wrong, {}, [])
    settings = STILL | {"train.validation": 0.4}

    def on(pipeline, own):
        graph = ag.train(pipeline, beeps, tmp_path / "m", settings | own, fold="none", overwrite=True)
        return [value == 1 for value in graph.pipeline.nodes["events"].instance.on]

    assert on(wrong, {}) == [False, False]
    assert on(wrong, {"events.on": 1.0}) == [True, True]
    assert on(wrong, {"events.on": {"high": 1.0}}) == [True, False]
    (tmp_path / "own.yaml").write_text("extends: wrong\nnodes:\n  events: {on: 1.0}")
    assert on(tmp_path / "own.yaml", {}) == [True, True]


def test_new_labels_drop_what_the_model_said_of_the_old(model, renamed, tmp_path):
    options = {"on": {"*": 0.7, "high": 0.2, "low": 0.3}, "report": {"low": False}, "parents": {"low": ["high"]}}
    save_model(ag.load(model, {f"events.{k}": v for k, v in options.items()}).pipeline, tmp_path / "old", {}, [])
    settings = STILL | {"train.validation": 0}
    made = events(ag.train(tmp_path / "old", renamed, tmp_path / "a", settings))
    assert (made.on, made.report, made.parents) == ({"*": 0.7, "low": 0.3}, {"*": True}, {})
    made = events(ag.train(tmp_path / "old", renamed, tmp_path / "b", settings | {"train.on": 0.8}))
    assert made.on == {"*": 0.7, "low": 0.8, "whistle": 0.8}


def test_compare_says_where_each_variant_started(model, tiny, beeps, tmp_path):
    found = ag.compare([str(model), str(tiny)], beeps, tmp_path, {"train.steps": 2}, folds=[1], snrs=())
    assert found.differences["starts from"] == [model.name, "random weights"]


def test_a_model_with_many_labels_of_several_words_opens_again(tiny, tmp_path):
    on = {f"the sound of number {number}": 0.7 for number in range(40)}
    save_model(ag.load(tiny, {"scores.labels": [*on], "events.on": on}).pipeline, tmp_path, {}, [])
    assert events(ag.load(tmp_path)).on == {"*": 0.6, **on}


def test_freeze_loaded_spares_random_weights(model, beeps, tmp_path):
    def first(name, init, lr):
        settings = STILL | {"train.freeze_loaded": ["stem.layer1"], "train.lr": lr}
        ag.train(model, beeps, tmp_path / name, settings, init=init)
        return weights(tmp_path / name)[FIRST]

    assert torch.equal(first("loaded", None, 0.1), weights(model)[FIRST])
    assert not torch.equal(first("random", "none", 0.1), first("still", "none", 0))
