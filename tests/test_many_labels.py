"""What a person sees of a model with hundreds of labels."""

import json
import re

import matplotlib.axes
import numpy as np
import onnx
import pytest

import audiograph as ag
import helpers
from audiograph.cli.monitor import Monitor
from pages import serving

LABELS = ["Animal", "Dog", "Bark", "Howl", *(f"Sound {n}" for n in range(500))]


@pytest.fixture
def many(tmp_path):
    """A beep scores high for Animal, Dog and Bark, and a little for Howl."""
    text = """<ir_version: 8, opset_import: ["": 13]> model (float[1, N] x, float[504] gain) => (float[1, 504] y) {
        peak = ReduceMax<axes=[1]>(x)
        y = Mul(peak, gain)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    scores = {"type": "onnx_model", "input": "audio", "path": str(tmp_path / "m.onnx"), "activation": "none"}
    scores |= {"window": "100ms", "hop": "100ms", "classes": LABELS}
    scores |= {"constants": {"gain": [3, 2.9, 2.5, 1, *[0.01] * 500]}}
    parents = {"Dog": ["Animal"], "Bark": ["Dog"], "Howl": ["Dog"]}
    events = {"type": "events", "on": {"Bark": 0.6}, "report": {"Animal": False, "Dog": False}, "parents": parents}
    nodes = {"audio": {"type": "file"}, "frontend": {"type": "log_mel"}, "scores": scores, "events": events}
    (tmp_path / "many.yaml").write_text(json.dumps({"nodes": nodes | {"out": {"type": "event_table"}}}))
    return tmp_path / "many.yaml"


def test_check_stays_short_and_lists_labels_when_asked(cli, many):
    summary = cli("check", many).stdout
    assert "labels: 504, of which 502 are reported" in summary and len(summary) < 2000
    assert len(cli("check", many, "--labels").stdout.splitlines()) == 505
    rows = [line.split() for line in cli("check", many, "--find", "dog").stdout.splitlines()[1:]]
    assert rows == [["Dog", "no", "Animal"], ["Bark", "yes", "0.6", "Dog"], ["Howl", "yes", "0.5", "Dog"]]
    missed = cli("check", many, "--find", "Brak")
    assert missed.returncode == 2 and "Did you mean `Bark`" in missed.stderr


def test_the_picture_shows_the_reported_labels_that_sound(cli, many, wav, tmp_path, monkeypatch):
    legends, legend = [], matplotlib.axes.Axes.legend
    monkeypatch.setattr(matplotlib.axes.Axes, "legend", lambda *a, **k: legends.append(a[2]) or legend(*a, **k))
    silence = helpers.write(tmp_path / "silence.wav", np.zeros(16000))
    assert cli("run", many, wav, silence, "--out", tmp_path / "x.png").returncode == 0
    assert legends == [["Bark", "Howl"], []]


def test_the_meters_show_the_reported_labels_that_sound(many, capfd):
    graph = ag.load(many)
    monitor = Monitor(graph)
    stream = graph.stream(outputs=list(monitor.sources))
    stream.push(helpers.scene()[:12800])  # the onset is told here
    monitor.write(ag.Recording("mic", list), stream.push(helpers.scene()[12800:14400]))
    assert re.findall(r"[#.]{5} ([A-Z]\w+)", capfd.readouterr().err) == ["Bark", "Howl"]


@pytest.mark.xdist_group("serve")
def test_the_page_shows_the_reported_labels_that_sound_and_those_that_are_pinned(page, many, wav):
    with serving(many) as address:
        page.open(address, "504 labels")
        assert page.texts("#scores button") == []
        page.choose(wav)
        page.shows("status", "with 3 events")
        helpers.until(lambda: page.texts("#scores button") == ["Bark", "Howl"], 10)
        page.part("pin").send_keys("sound 499\n")
        helpers.until(lambda: page.texts("#scores button") == ["Sound 499", "Bark", "Howl"], 10)
        page.parts("#scores button")[2].click()
        page.refresh()
        helpers.until(lambda: page.texts("#scores button") == ["Sound 499", "Howl"], 10)
        assert page.parts("#scores button")[1].accessible_name == "Howl"
