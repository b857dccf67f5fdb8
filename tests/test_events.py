import itertools
import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import audiograph as ag
import helpers
from audiograph_sinks.events import EventDecoder

SPEC = ag.Spec((1,), Fraction(10), 16000, labels=("a",))


def decoder(**frames):
    return EventDecoder(
        EventDecoder.Config(0.6, 0.4, **{k: ag.Duration(f"{n} frames") for k, n in frames.items()}), SPEC
    )


def reference(scores, smoothing, min_duration, min_gap, lead):
    smooth = [np.mean(scores[max(0, n + 1 - smoothing) : n + 1]) for n in range(len(scores))]
    active = [False]
    for score in smooth:
        active.append(score >= (0.4 if active[-1] else 0.6))
    runs = []
    for start, stop in np.flatnonzero(np.diff([*active, False])).reshape(-1, 2):
        if runs and start - runs[-1][1] < min_gap:
            runs[-1][1] = stop
        else:
            runs.append([start, stop])
    runs = [(start, stop) for start, stop in runs if stop - start >= min_duration]
    return [
        (next(n for n in range(max(0, start - lead), start + 1) if min(smooth[n : start + 1]) >= 0.4) / 10, stop / 10)
        for start, stop in runs
    ]


@given(
    st.lists(st.sampled_from([0, 0.5, 1]), max_size=40),
    st.sampled_from([1, 3]),
    st.integers(1, 4),
    st.integers(1, 4),
    st.integers(0, 3),
    st.integers(1, 9),
)
def test_any_chunking_gives_the_events_of_the_whole(scores, smoothing, min_duration, min_gap, lead, size):
    tracker = decoder(smoothing=smoothing, min_duration=min_duration, min_gap=min_gap, lead=lead).start()
    column = np.array(scores, np.float32)[:, None]
    pushed = [tracker.push(column[n : n + size]) for n in range(0, len(scores), size)]
    begun, ended = (list(itertools.chain(*each)) for each in zip(*pushed, tracker.push(column[:0], 99), strict=True))
    expected = reference(scores, smoothing, min_duration, min_gap, lead)
    assert [(event.onset, event.offset) for event in ended] == expected
    assert [event.onset for event in begun] == [event.onset for event in ended]


def test_an_onset_is_told_at_once_and_the_event_when_it_ends():
    tracker = decoder().start()
    assert tracker.push(np.array([[0.0], [0.75]])) == ([ag.Event("a", 0.1, 0.2, 0.75)], [])
    assert tracker.push(np.array([[1.0], [0.5], [0.25]])) == ([], [ag.Event("a", 0.1, 0.4, 1.0)])


def test_a_lead_moves_the_onset_and_not_its_report():
    tracker = decoder(lead=2, min_duration=2).start()
    assert tracker.push(np.array([[0.5], [0.5], [0.5], [0.75]])) == ([], [])
    assert tracker.push(np.array([[0.75]])) == ([ag.Event("a", 0.1, 0.5, 0.75)], [])


def test_off_follows_on_by_its_share():
    config = EventDecoder.Config(on=0.8, off_share=0.25)
    ended = EventDecoder(config, SPEC).start().push(np.array([[1.0], [0.25], [0.125]]))[1]
    assert ended == [ag.Event("a", 0, 0.2, 1.0)]


def test_classify_reports_a_short_word_and_not_the_guess_of_its_first_frames():
    scores = np.full((25, 10), 0.1)
    scores[:2], scores[12:22] = np.eye(10)[[0, 0]], np.eye(10)[3]
    ended = ag.load("classify").pipeline.nodes["events"].instance.start().push(scores, 1.0)[1]
    assert [event.label for event in ended] == ["3"]


def test_thresholds_by_label_and_labels_to_keep():
    settings = {"events.on": {"Rain": 0, "Rooster": 0}, "events.labels": ["Rain", "Dog bark"]}
    assert [event.label for event in ag.load("detect", settings)(np.zeros((1, 16000)))["events"][0]] == ["Rain"]
    with pytest.raises(ag.PipelineError, match="Did you mean `Rain`"):
        ag.load("detect", {"events.labels": "Rian"})


def test_many_labels_in_a_long_push_are_each_followed_as_if_alone():
    random = np.random.default_rng(0)
    scores = random.choice(np.float32([0, 0.5, 1]), (300, 20), p=[0.5, 0.47, 0.03])
    spec = ag.Spec((20,), Fraction(10), 16000, labels=tuple(map(str, range(20))))
    config = decoder(min_duration=2, min_gap=2, lead=3).config
    ended = EventDecoder(config, spec).start().push(scores, 99)[1]
    assert len(ended) > 50
    for label, column in zip(spec.labels, scores.T, strict=True):
        assert [(e.onset, e.offset) for e in ended if e.label == label] == reference(column, 1, 2, 2, 3)


def events_node(tmp_path, base, change):
    """The decoder of a file that extends another, and of the same change as `--set`."""
    nodes = {
        "audio": {"type": "file"},
        "frontend": {"type": "log_mel"},
        "scores": {"type": "classifier", "labels": ["Dog", "Bark", "Speech"]},
        "events": {"type": "events", **base},
    }
    (tmp_path / "base.yaml").write_text(json.dumps({"nodes": nodes}))
    (tmp_path / "own.yaml").write_text(json.dumps({"extends": "base.yaml", "nodes": {"events": change}}))
    dotted = {}
    for option, value in change.items():
        by_label = {f".{label}": each for label, each in value.items()} if isinstance(value, dict) else {"": value}
        dotted |= {f"events.{option}{label}": each for label, each in by_label.items()}
    extended, changed = (
        graph.pipeline.nodes["events"].instance
        for graph in (ag.load(tmp_path / "own.yaml"), ag.load(tmp_path / "base.yaml", dotted))
    )
    assert extended.settings() == changed.settings()
    return changed


@pytest.mark.parametrize(
    ("base", "change", "on", "off"),
    [
        ({"on": 0.8}, {"on": {"Speech": 0.9}}, [0.8, 0.8, 0.9], [0.4, 0.4, 0.45]),
        ({"on": {"Dog": 0.8}}, {"on": {"Speech": 0.9}}, [0.8, 0.5, 0.9], [0.4, 0.25, 0.45]),
        ({"on": {"Dog": 0.8, "*": 0.6}}, {"on": {"Dog": None}}, [0.6] * 3, [0.3] * 3),
        ({"on": {"Dog": 0.8, "*": 0.6}}, {"on": 0.7}, [0.7] * 3, [0.35] * 3),
        ({"on": 0.8, "off": 0.1}, {"off": {"Speech": 0.2}}, [0.8] * 3, [0.1, 0.1, 0.2]),
        ({"on": 0.8, "off": None}, {"off": {"Speech": 0.2}}, [0.8] * 3, [0.4, 0.4, 0.2]),
    ],
)
def test_a_change_to_some_thresholds_keeps_the_others(tmp_path, base, change, on, off):
    found = events_node(tmp_path, {**base, "off_share": 0.5}, change)
    assert (found.on, found.off) == (on, off)


@pytest.mark.parametrize(
    ("change", "reported"),
    [
        ({}, ["Bark", "Speech"]),
        ({"on": 0.7}, ["Bark", "Speech"]),
        ({"labels": ["Dog"]}, ["Dog"]),
        ({"report": {"Dog": True}}, ["Bark", "Dog", "Speech"]),
        ({"report": {"Speech": False}}, ["Bark"]),
        ({"report": True}, ["Bark", "Dog", "Speech"]),
    ],
)
def test_a_quiet_label_raises_nothing_until_it_is_asked_for(tmp_path, change, reported):
    found = events_node(tmp_path, {"report": {"Dog": False}}, change)
    assert [event.label for event in found.start().push(np.ones((5, 3)), 1.0)[1]] == reported
    assert sorted(found.output.labels) == reported


def test_an_export_keeps_a_quiet_label_quiet(cli, model, wav, tmp_path):
    quiet = ["--set", "events.report.high=false"]
    assert cli("export", model, "--out", tmp_path / "m.onnx", *quiet).returncode == 0
    example = Path(__file__).parents[1] / "examples" / "onnx_events.py"
    pcm = (helpers.scene() * 32768).round().astype("<i2").tobytes()
    done = subprocess.run([sys.executable, example, tmp_path / "m.onnx"], input=pcm, capture_output=True)
    wanted = helpers.events_in(cli("run", model, wav, "--format", "jsonl", *quiet).stdout)
    assert [event["label"] for event in wanted] == ["low", "low"]
    helpers.assert_same_events(helpers.events_in(done.stdout), wanted)
