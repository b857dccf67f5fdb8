import json
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

import audiograph as ag
import helpers
from audiograph.core.registry import installed
from audiograph.pipeline.model import read_weights
from audiograph.training.fresh import fresh_graph
from audiograph.training.transfer import transfer
from audiograph_training.augmentations import Mix, Shift, Speed
from audiograph_training.losses import Focal

AUGMENTED = ["--set", "train.augment={speed: {}, shift: {}, mix: {}, gain: {}, noise: {}}"]


def weights(folder):
    return read_weights(folder)[0]


def same(a, b, prefix=""):
    return all(torch.equal(value, b[key]) for key, value in a.items() if key.startswith(prefix))


def test_one_command_makes_a_detector_from_clip_labels(model, wav, offline):
    helpers.assert_marks(offline(wav))


@pytest.mark.parametrize("pooling", ["max", "soft"])
def test_multiple_instance_pooling_finds_the_times(cli, tiny, beeps, tmp_path, wav, offline, pooling):
    helpers.write(tmp_path / "quiet" / "x.wav", helpers.scene([]))
    settings = {"train.objective": {"type": "clip", "pooling": pooling}, "train.background": str(tmp_path / "quiet")}
    ag.train(tiny, beeps, tmp_path / "m", settings | {"train.steps": 200})
    helpers.assert_marks(offline(wav, tmp_path / "m"), within=0.25)


@pytest.mark.parametrize(
    "name",
    ["adaptive_transformer", "classify_adaptive", "cached_transformer", "cnn", "crnn", "gabor_attention", "sknet"],
)
def test_the_papers_pipelines_train_and_score(name, beeps, tmp_path):
    settings = {"train.steps": 12 if name == "adaptive_transformer" else 5, "train.batch": 2}  # one for every stage
    graph, start = (
        ag.train(name, beeps, tmp_path, settings),
        fresh_graph(name, settings, ["high", "low"], "cpu", installed()),
    )
    assert ag.evaluate(graph, beeps).metrics["recordings"] == 4
    for node in graph.pipeline.tensor_nodes:
        pairs = zip(graph.nodes[node].parameters(), start.nodes[node].parameters(), strict=True)
        moves = [(after - before).abs().max().item() for after, before in pairs]
        # A few steps move a weight a little. A node that the loss does not reach would stay where it began.
        assert not moves or 0 < max(moves) < 0.2, node


def test_timed_labels_train(cli, tiny, beeps, tmp_path, wav, offline):
    assert (
        cli("scenes", beeps, "--out", tmp_path / "scenes", "--set", "length=8s", "--set", "snr=[35,45]").returncode == 0
    )
    done = cli(
        "train",
        tiny,
        tmp_path / "scenes",
        "--out",
        tmp_path / "m",
        "--set",
        "train.validation=0.25",
        "--set",
        "train.steps=200",
    )
    assert "validation frame f1" in done.stderr and "will take about" in done.stderr
    assert json.loads(cli("eval", tmp_path / "m", tmp_path / "scenes", "--json").stdout)["event_f1"] > 0.8


def test_the_scenes_source_plays_the_saved_scenes(cli, model, beeps, tmp_path, offline):
    cli("scenes", beeps, "--out", tmp_path / "s", "--set", "length=8s", "--set", "count=1")
    settings = ["--set", f"audio={{type: scenes, dataset: '{beeps}', length: 8s, count: 1}}"]
    helpers.assert_same_events(
        helpers.events_in(cli("run", model, *settings, "--format", "jsonl").stdout), offline(tmp_path / "s")
    )


def test_a_stage_without_steps_is_named(cli, tiny, beeps, tmp_path):
    stages = ["--set", "train.stages={first: {share: 9}, second: {share: 1}}", "--set", "train.steps=3"]
    said = cli("train", tiny, beeps, *stages, "--out", tmp_path / "model").stderr
    assert "`second` gets none of the steps" in said and "`first`" not in said


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(cli, tiny, beeps, tmp_path):
    stages = ["--set", "train.stages={first: {freeze: stem}, second: {optimizer: muon}}", "--set", "train.steps=100"]
    stages += ["--set", "stem.channels=[4, 24]"]
    arguments = ["train", tiny, beeps, *AUGMENTED, *stages, "--out"]
    cli(*arguments, tmp_path / "whole")
    often = "import audiograph.training.fit as fit; fit._SAVE_SECONDS = 0; from audiograph.cli import main; main()"
    for step in (20, 70):
        with subprocess.Popen(
            [sys.executable, "-c", often, *map(str, [*arguments, tmp_path / "killed"])], stderr=subprocess.PIPE
        ) as process:
            next(line for line in process.stderr if line.startswith(b"step %d" % step))
            process.kill()
    assert cli("check", tmp_path / "killed").returncode == 2
    assert "Resuming from step" in cli(*arguments, tmp_path / "killed").stderr
    assert same(weights(tmp_path / "whole"), weights(tmp_path / "killed"))


def on_a_small_disk(*arguments):
    return helpers.limited(["--fsize=300"], [sys.executable, "-B", *arguments])


@pytest.mark.parametrize("name", ["train", "extract", "run"])
def test_a_full_disk_leaves_nothing_that_loads_wrong(cli, name, model, tiny, beeps, tmp_path):
    out = tmp_path / ("events.jsonl" if name == "run" else "out")
    arguments = [name, model if name == "run" else tiny, beeps, "--out", out]
    done = on_a_small_disk("-m", "audiograph", *arguments)
    assert done.returncode == 1 and b"Traceback" not in done.stderr and b"File too large" in done.stderr
    with pytest.raises((ag.AudiographError, FileNotFoundError)):
        {"train": ag.load, "extract": ag.FeatureStore, "run": os.stat}[name](out)
    assert cli(*arguments).returncode == 0


def test_a_save_that_fails_keeps_the_old_model(model, tmp_path):
    shutil.copytree(model, tmp_path / "m")
    script = "import audiograph as ag, pathlib, sys; from audiograph.pipeline.model import save_model\n"
    script += "save_model(ag.load('detect').pipeline, pathlib.Path(sys.argv[1]), {}, [])"
    done = on_a_small_disk("-c", script, tmp_path / "m")
    assert b"File too large" in done.stderr
    assert ag.load(tmp_path / "m").scores.labels == ("high", "low") and len(list((tmp_path / "m").iterdir())) == 3


def test_a_model_is_not_overwritten_unasked(cli, tiny, beeps, model):
    done = cli("train", tiny, beeps, "--out", model)
    assert done.returncode == 2 and "--overwrite" in done.stderr


def test_transfer_keeps_matching_rows_and_frozen_nodes(cli, tiny, model, beeps, tmp_path):
    shutil.copytree(beeps / "low", tmp_path / "data" / "Low")
    shutil.copytree(beeps / "high", tmp_path / "data" / "whistle")
    settings = ["--set", "train.freeze=[stem.layer1]", "--set", "train.node_lr={scores: 0}", "--set", "train.steps=5"]
    done = cli("train", tiny, tmp_path / "data", "--init", model, "--out", tmp_path / "m", *settings)
    assert "keeps 1 of its 2 labels" in done.stderr
    old, new = weights(model), weights(tmp_path / "m")
    assert same(old, new, "stem.layer1") and not same(old, new, "stem.norm")
    assert torch.equal(new["scores.head.linear.weight"][0], old["scores.head.linear.weight"][1])


def test_a_selection_above_the_frontend_is_refused_with_its_fix(cli, tiny, wav):
    wav.with_suffix(".txt").write_text("1\t2\tbat\n\\\t40000\t50000\n")
    done = cli("train", tiny, wav.parent, "--fold", "none", "--out", wav.parent / "m")
    assert done.returncode == 2 and "--set audio.sample_rate=192000" in done.stderr


def test_a_bad_file_fails_alone(cli, tiny, beeps, tmp_path):
    shutil.copytree(beeps, tmp_path / "data")
    (tmp_path / "data" / "low" / "empty.wav").touch()
    for name, options in (("train", ["--fold", "none", "--set", "train.steps=2"]), ("extract", [])):
        done = cli(name, tiny, tmp_path / "data", "--out", tmp_path / name, *options)
        assert done.returncode == 1 and "empty.wav" in done.stderr
    assert len(ag.FeatureStore(tmp_path / "extract")) == 20 and not ag.load(tmp_path / "train").untrained.names()


def test_focal_loss():
    logits, targets = torch.randn(5, 3), torch.rand(5, 3).softmax(1)
    torch.testing.assert_close(Focal(0)(logits, targets, True).sum(1), cross_entropy(logits, targets, reduction="none"))
    torch.testing.assert_close(
        Focal(0)(logits, targets, False), binary_cross_entropy_with_logits(logits, targets, reduction="none")
    )
    assert Focal()(torch.zeros(2), torch.tensor([1.0, 0]), True).sum() == pytest.approx(0.25 * np.log(2))


@pytest.mark.parametrize("augmentation", [Speed(0.5, 2), Shift(chance=1), Mix(1, False, 0.3)])
def test_labels_follow_the_audio(augmentation):
    activity = torch.zeros(8, 50, 1)
    for row in range(8):
        activity[row, 10 + 3 * row : 20 + 3 * row] = 1
    batch = ag.Batch(
        activity[:, :, 0].repeat_interleave(320, 1), torch.full((8,), 16000), torch.ones(8, 1), activity, 320, 16000
    )
    changed = augmentation(batch, torch.Generator().manual_seed(0))
    assert not torch.equal(changed.activity, activity)
    assert torch.equal(changed.audio[:, 160::320] > 0.2, changed.activity[:, :, 0] == 1)


def test_compare(cli, tiny, beeps, tmp_path):
    for old, new in (("high", "<b>high"), ("low", "=low")):
        shutil.copytree(beeps / old, tmp_path / "<i>data" / new)
    arguments = [
        "compare",
        tiny,
        tmp_path / "<i>data",
        "--vary",
        "frontend.type=log_mel,gabor",
        "--folds",
        "1,2",
        "--snr",
        0,
    ]
    arguments += ["--set", "train.steps=20", "--out", tmp_path / "out"]
    done = cli(*arguments)
    assert done.stderr.index("Also differs: range") < done.stderr.index("Training on")
    assert "at 0 dB" in done.stdout and "baseline" in done.stdout and "too few sources" in done.stdout
    runs = pd.read_csv(tmp_path / "out" / "runs.csv")
    assert list(zip(runs.variant, runs.fold, strict=True)) == [
        ("log_mel", 1),
        ("gabor", 1),
        ("log_mel", 2),
        ("gabor", 2),
    ]
    report = (tmp_path / "out" / "report.html").read_text()
    assert "<strong>There are too few source recordings" in report
    assert "for 20 steps. The scores are of the 8 clips of folds 1 and 2" in report and "on 16 clips of" in report
    assert (
        "Learned filters" in report
        and "&lt;i&gt;data" in report
        and "<td>&lt;b&gt;high</td>" in report
        and "<i>" not in report
        and "http" not in report.split("base64")[0]
    )
    again = cli(*arguments)
    assert again.stdout == done.stdout and "Training on" not in again.stderr
    assert cli("check", runs.model[1], "--filters", tmp_path / "filters.png", "--draw").returncode == 0
    assert (tmp_path / "filters.png").read_bytes().startswith(b"\x89PNG")


def test_compare_names_a_compression_that_is_a_node_of_its_own(tiny, beeps, tmp_path):
    nodes = "frontend: {type: mel}, squash: {type: pcen, after: frontend}"
    (tmp_path / "pcen.yaml").write_text(f"extends: {tiny}\nnodes: {{{nodes}}}")
    (tmp_path / "bare.yaml").write_text(f"extends: {tiny}\nnodes: {{frontend: {{type: mel}}}}")
    pipelines = [str(each) for each in (tiny, tmp_path / "pcen.yaml", tmp_path / "bare.yaml")]
    found = ag.compare(pipelines, beeps, tmp_path / "out", {"train.steps": 1}, folds=[1], snrs=())
    assert found.differences["compression"] == ["log", "pcen", "none"]


def test_compare_counts_the_time_trained_before_a_stop(tiny, beeps, tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("audiograph.training.fit"), "_SAVE_SECONDS", 0)
    monkeypatch.setattr(import_module("audiograph.evaluation.compare"), "_NOTE_SECONDS", 0)

    def stop(what, done, total, note=""):
        if (what, done) == ("training", 3):
            raise KeyboardInterrupt

    arguments = [tiny], beeps, tmp_path, {"train.steps": 4}
    with pytest.raises(KeyboardInterrupt):
        ag.compare(*arguments, folds=[1], snrs=(), progress=stop)
    (note,) = tmp_path.glob("runs/*/result.json")
    assert json.loads(note.read_text())["seconds"] > 0
    note.write_text('{"seconds": 3600}')
    assert ag.compare(*arguments, folds=[1], snrs=()).runs[0].seconds > 3600


def test_compare_sets_a_donors_weights_beside_a_start_from_scratch(tiny, model, beeps, tmp_path):
    vary = {"train.freeze": [[], ["stem"]]}
    runs = ag.compare([tiny], beeps, tmp_path, {"train.steps": 2}, vary=vary, folds=[1], snrs=(), init=model).runs
    assert runs[0].variant == "from scratch"
    assert [same(weights(model), weights(Path(run.model)), "stem") for run in runs] == [False, False, True]
    assert runs[1].metrics["accuracy"] == 1


def test_a_softmax_model_raises_no_event_in_silence(beeps, tmp_path, tiny):
    graph = ag.train(tiny, beeps, tmp_path, {"scores.activation": "softmax", "events.on": 0.8, "train.steps": 200})
    silences = np.stack([np.zeros(48000), np.random.default_rng(0).normal(0, 1e-4, 48000)]).astype(np.float32)
    assert graph(silences)["events"] == [[], []]
    assert ag.evaluate(graph, beeps).metrics["accuracy"] == 1


def test_a_second_training_into_one_folder_is_refused(tiny, beeps, tmp_path):
    refusals = []

    def intrude(stage, *_):
        if stage == "training" and not refusals:
            with pytest.raises(ag.AudiographError, match="Another training is writing") as refusal:
                ag.train(tiny, beeps, tmp_path, {"train.steps": 2, "train.seed": 1}, overwrite=True)
            refusals.append(refusal)

    graph = ag.train(tiny, beeps, tmp_path, {"train.steps": 2}, progress=intrude)
    assert refusals and graph.pipeline.recipe.settings.seed == 0


def test_init_keeps_labels_that_differ_only_in_case(tiny):
    donor, graph = (ag.load(tiny, {"scores.labels": labels}) for labels in (["a", "b", "A"], ["A", "B", "a"]))
    transfer(donor, graph, ["scores"])
    assert graph.nodes["scores"].head.linear.weight.equal(donor.nodes["scores"].head.linear.weight.flip(0))
