"""Heads that fit themselves, learn numbers or normal sound, or share a graph."""

import csv
import json

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import audiograph as ag
import helpers
from audiograph.core.registry import Registry
from audiograph.testing import check_stream

TIMES = np.arange(16000) / 16000
TRAIN = {"steps": 100, "batch": 12, "crop": "400ms", "lr": 2e-2, "validation": 0}


def pipeline(train=TRAIN, **heads):
    nodes = {"audio": {"type": "file"}, "frontend": {"type": "log_mel", "bands": 16, "hop": "40ms"}}
    nodes |= {"norm": {"type": "batch_norm"}}
    return {"nodes": nodes | {name: {"input": "norm", **head} for name, head in heads.items()}, "train": train}


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    """A high or low tone, a hum of some level, and two more tones whose balance follows an angle."""
    folder, random = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)
    rows = [["file_name", "label", "hiss", "speed", "angle", "level"]]
    for n in range(60):
        label, hiss, level, angle = ["low", "high"][n % 2], n % 3 == 0, random.uniform(-40, -10), random.uniform(0, 360)
        gains = {helpers.PITCHES[label]: -25, 120: level, 1300: 10 * np.cos(np.radians(angle)) - 30}
        gains[5500] = 10 * np.sin(np.radians(angle)) - 30
        audio = sum(10 ** (gain / 20) * np.sin(2 * np.pi * pitch * TIMES) for pitch, gain in gains.items())
        helpers.write(folder / f"{n}.wav", audio + random.normal(0, 0.002 if hiss else 0.0003, len(TIMES)))
        numbers = [f"{each:.2f}".replace(".", ",") for each in (3000 + 50 * level, angle, level)]
        rows.append([f"{n}.wav", label, "" if n == 7 else ["calm", "hiss"][hiss], *numbers])
    (folder / "metadata.csv").write_text("\n".join(map(";".join, rows)))
    return folder


def column_of(folder, name):
    with (folder / "metadata.csv").open() as file:
        return {row["file_name"]: float(row[name].replace(",", ".")) for row in csv.DictReader(file, delimiter=";")}


class LeastSquares(ag.Head, ag.Pointwise):
    def __init__(self, config, frames):
        super().__init__(config, frames)
        self.predict_labels()
        self.linear = torch.nn.Linear(frames.features, len(self.labels))

    def fit(self, embeddings, targets):
        found = Ridge().fit(embeddings, targets)
        self.linear.weight.data = torch.tensor(found.coef_).float().view_as(self.linear.weight)
        self.linear.bias.data = torch.tensor(found.intercept_).float()

    def compute(self, frames):
        return self.linear(frames) if self.targets == "numbers" else self.linear(frames).clamp(0, 1)


class LeastSquaresOfNumbers(LeastSquares):
    targets = "numbers"


@pytest.mark.parametrize(("kind", "column"), [(LeastSquares, "label"), (LeastSquaresOfNumbers, "level")])
def test_an_outsiders_head_is_fitted_saved_and_trained_again(kind, column, tones, tmp_path):
    class Plugin:
        @ag.hookimpl
        def audiograph_nodes(self):
            return {"mine": kind}

    registry, tones = Registry(), ag.Dataset(tones, {"onset": "none"})
    registry.register(Plugin())
    ag.train(pipeline(scores={"type": "mine"}), tones, tmp_path / "a", label_column=column, registry=registry)
    graph = ag.train(tmp_path / "a", tones, tmp_path / "b", fold=2, init="none", registry=registry)
    metrics = ag.evaluate(graph, tones).metrics
    assert metrics["recordings"] == 12
    assert metrics["accuracy"] == 1 if column == "label" else metrics["r2"] > 0.9


def test_a_regressor_gives_its_columns_units_and_eval_its_errors(tones, tmp_path, cli):
    augment = {"augment": {"mix": {"chance": 1}}}  # a mixture has no level of its own, so none may be made
    scores = {"type": "regressor", "column": ["level", "speed"]}
    graph = ag.train(pipeline(TRAIN | augment, scores=scores), tones, tmp_path, fold="none")
    assert graph.scores.labels == ("level", "speed")
    others = tmp_path / "others"
    for name in list(column_of(tones, "level"))[:20]:
        helpers.write(others / name, ag.read_audio(tones / name, 16000)[:12000])
    (others / "metadata.csv").write_text("\n".join((tones / "metadata.csv").read_text().splitlines()[:21]))
    metrics = json.loads(cli("eval", tmp_path, others, "--json").stdout)
    for n, name in enumerate(["level", "speed"]):
        truth = column_of(others, name)
        found = [graph(ag.read_audio(others / file, 16000)[None])["scores"].numpy()[:, n].mean() for file in truth]
        errors = np.abs(np.subtract(found, list(truth.values())))
        assert metrics["by_column"][name]["mae"] == pytest.approx(errors.mean(), rel=1e-3)
        assert errors.mean() < 0.25 * np.std(list(truth.values()))


def test_several_heads_each_learn_their_own_column_and_are_compared_on_it(tones, tmp_path, cli):
    heads = {
        "pitch": {"type": "classifier", "activation": "softmax"},
        "noise": {"type": "classifier", "column": "hiss", "activation": "softmax"},
    }
    heads["direction"] = {"type": "regressor", "column": "angle", "period": 360}
    train = TRAIN | {"heads": {"noise": {"loss": "focal"}, "direction": {"loss": "squared", "weight": 2}}}
    (tmp_path / "three.yaml").write_text(json.dumps(pipeline(train, **heads)))
    options = "--vary", "train.steps=1,60", "--folds", 1, "--snr", "none", "--out", tmp_path
    done = cli("compare", tmp_path / "three.yaml", tones, *options)
    assert done.returncode == 0, done.stderr
    with (tmp_path / "runs.csv").open() as file:
        runs = {row["head"]: row for row in csv.DictReader(file) if row["variant"] == "train.steps=60"}
    assert float(runs["pitch"]["accuracy"]) == float(runs["noise"]["accuracy"]) == 1
    assert float(runs["direction"]["mae"]) < 15
    assert "better" in done.stdout.partition("mean absolute error")[2]
    assert "mean absolute error" in (tmp_path / "report-direction.html").read_text()
    graph = ag.load(runs["noise"]["model"])
    assert graph.nodes["noise"].labels == ("calm", "hiss")
    assert "median_error" in cli("eval", runs["noise"]["model"], tones).stdout


def hum(seed, seconds=4, rattle=0.0):
    random, times = np.random.default_rng(seed), np.arange(16000 * seconds) / 16000
    pitch = random.uniform(118, 122)
    audio = sum(0.05 / n * np.sin(2 * np.pi * n * pitch * times) for n in range(1, 9)) + random.normal(
        0, 0.01, len(times)
    )
    return (random.uniform(0.8, 1.2) * (audio + rattle * np.sin(2 * np.pi * 2900 * times))).astype(np.float32)


def test_an_anomaly_head_needs_only_normal_sound_and_reports_the_rest(tmp_path):
    for n in range(20):
        helpers.write(tmp_path / "normal" / f"{n}.wav", hum(n))
        rattle = 0.0002 * n * (n % 2)
        helpers.write(tmp_path / "test" / ("worn" if rattle else "Normal") / f"{n}.wav", hum(100 + n, rattle=rattle))
    graph = ag.train("anomaly", tmp_path / "normal", tmp_path / "model")
    audio = hum(50, 30)
    audio[160000:192000] = hum(50, 30, 0.005)[160000:192000]
    (event,) = graph(audio[None])["events"][0]
    assert event.label == "anomaly" and event.onset == pytest.approx(10.2, abs=0.4) and 12 < event.offset < 13.2
    check_stream(graph, audio[:40001], compiled=False)

    files = sorted((tmp_path / "test").rglob("*.wav"))
    means = [graph(ag.read_audio(file, 16000)[None])["scores"].numpy().mean() for file in files]
    found = ag.evaluate(graph, tmp_path / "test")
    auc = roc_auc_score([file.parent.name == "worn" for file in files], means)
    assert 0.7 < auc < 1 and found.metrics["auc"] == pytest.approx(auc)
    assert sum(part[1] for part in found.parts) / sum(part[2] for part in found.parts) == pytest.approx(auc)
    assert found.metrics["false_alarms_per_hour"] == 0

    mixed = ag.train("anomaly", tmp_path / "test", tmp_path / "mixed", fold="none")
    assert ag.evaluate(mixed, tmp_path / "test").metrics["recordings"] == 10  # it has heard none of the worn ones


def test_the_sound_around_a_marked_anomaly_is_not_taken_for_normal(tmp_path):
    for n in range(5):
        audio = hum(n, 24)
        audio[80000:112000] = hum(n, 24, 0.006)[80000:112000]
        helpers.write(tmp_path / "data" / f"{n}.wav", audio)
    rows = [f"{n}.wav,5.1,6.9,rattle" for n in range(5)]
    (tmp_path / "data" / "labels.csv").write_text("\n".join(["file,onset,offset,label", *rows]))
    graph = ag.train("anomaly", tmp_path / "data", tmp_path / "model", fold=1)
    metrics = ag.evaluate(graph, tmp_path / "data").metrics
    assert (metrics["recall"], metrics["auc"], metrics["false_alarms_per_hour"]) == (1, 1, 0)


@pytest.mark.parametrize(
    ("head", "train", "message"),
    [
        ({"type": "regressor", "column": "label"}, {}, "metadata.csv:2"),
        ({"type": "regressor", "column": "levle"}, {}, "no column `levle`"),
        ({"type": "anomaly", "column": "label"}, {}, "which sound is normal"),
        ({"type": "regressor", "column": "level"}, {"loss": "focal"}, "is for labels"),
        ({"type": "classifier"}, {"heads": {"scores": {"loss": "huber"}}}, "is for numbers"),
    ],
)
def test_targets_that_do_not_suit_a_head_are_refused(tones, tmp_path, head, train, message):
    with pytest.raises(ag.AudiographError, match=message):
        ag.train(pipeline(TRAIN | train, scores=head), ag.Dataset(tones, {"onset": "none"}), tmp_path)
