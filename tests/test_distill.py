"""Teaching one pipeline to copy another."""

import re

import numpy as np
import pytest
import torch

import audiograph as ag
import helpers
from audiograph.pipeline.model import read_weights
from audiograph.training import fit

STUDENT = {"train.steps": 150, "train.lr": 2e-2, "train.seed": 1}


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlabelled")
    for seed in range(3):
        helpers.write(folder / f"{seed}.wav", helpers.scene(seed=seed))
    return folder


@torch.no_grad()
def heard(graph, audio, node="scores"):
    return graph(audio[None], outputs=[node])[node].row(0).numpy()


def labels_in(graph, audio):
    with torch.no_grad():
        return [event.label for event in graph(audio[None])["events"][0]]


def test_the_command_copies_scores_and_embeddings(cli, tiny, model, unlabelled, tmp_path, wav, offline):
    settings = [word for key, value in STUDENT.items() for word in ("--set", f"{key}={value}")]
    done = cli("distill", tiny, unlabelled, "--teacher", model, "--out", tmp_path / "m", *settings)
    assert done.returncode == 0 and "`stem` learns the teacher's `stem`" in done.stderr and "loss" in done.stderr
    helpers.assert_marks(offline(wav, tmp_path / "m"))
    ours, theirs = (heard(ag.load(each), helpers.scene(seed=9), "stem").mean(0) for each in (tmp_path / "m", model))
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.7


def test_an_offline_teacher_at_another_rate_teaches_a_student_that_streams(tiny, beeps, unlabelled, tmp_path):
    whole = {"type": "transformer", "after": "stem", "mode": "whole", "width": 8, "blocks": 1}
    ag.train(tiny, beeps, tmp_path / "t", {"audio.sample_rate": 8000, "encoder": whole, "train.lr": 1e-2})
    student = ag.distill(tiny, unlabelled, tmp_path / "s", STUDENT, teacher=tmp_path / "t")
    with student.stream(compiled=False) as stream:
        pieces = [stream.push(helpers.scene(seed=9)), stream.finish()]
    assert [event.label for piece in pieces for event in piece["events"][0]] == ["low", "high", "low"]


def test_only_the_student_hears_what_is_degraded(tiny, model, unlabelled, tmp_path):
    faint, degrade = helpers.scene(seed=9) * 1e-3, {"train.degrade.gain": {"low": -60, "high": -60}}
    student = ag.distill(tiny, unlabelled, tmp_path, STUDENT | degrade, teacher=model)
    assert labels_in(ag.load(model), faint) == []
    assert labels_in(student, faint) == ["low", "high", "low"]


def test_true_labels_and_absent_ones_overrule_the_teacher(tiny, model, tmp_path):
    helpers.write(tmp_path / "audio" / "a.wav", helpers.scene([("high", 0.5, 3.5)]))
    helpers.write(tmp_path / "true" / "high" / "a.wav", helpers.scene([("low", 0, 4)]))
    settings = STUDENT | {"train.distill": {"labelled": 0.5, "embedding": 0, "absent": ["high"]}}
    student = ag.distill(
        tiny, tmp_path / "audio", tmp_path / "m", settings, teacher=model, labelled=tmp_path / "true", fold="none"
    )
    assert heard(student, helpers.scene([("low", 0, 4)]))[5:-5, 0].min() > 0.5
    assert heard(student, helpers.scene([("high", 0, 4)]))[5:-5, 0].max() < 0.5


def test_a_stopped_run_resumes_to_the_same_weights(tiny, model, unlabelled, tmp_path, monkeypatch, caplog):
    def stop(stage, done, *_):
        if stage == "training" and done == 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(fit, "_SAVE_SECONDS", 0)
    caplog.set_level("INFO", "audiograph")
    settings = {"train.steps": 10, "train.degrade.reverb": {}}
    ag.distill(tiny, unlabelled, tmp_path / "whole", settings, teacher=model)
    with pytest.raises(KeyboardInterrupt):
        ag.distill(tiny, unlabelled, tmp_path / "broken", settings, teacher=model, progress=stop)
    ag.distill(tiny, unlabelled, tmp_path / "broken", settings, teacher=model)
    assert "Resuming from step 5" in caplog.text
    torch.testing.assert_close(*(read_weights(tmp_path / name)[0] for name in ("whole", "broken")), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--labels hihg", "The teacher has no label `hihg`. Did you mean `high`"),
        ("gone", "gone: there is no such file or folder"),
        ("--set train.distill.absent=[low]", "`low` is no label of --labelled"),
        ("--teacher classify", "untrained|no weights|not been trained"),
    ],
)
def test_mistakes_are_named(cli, tiny, model, unlabelled, tmp_path, words, message):
    done = cli("distill", tiny, unlabelled, "--teacher", model, "--out", tmp_path / "m", *words.split())
    assert done.returncode == 2 and re.search(message, done.stderr), done.stderr
