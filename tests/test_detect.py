"""The model that ships."""

from importlib import resources

import numpy as np
import pytest
import torch

import audiograph as ag
import helpers
from audiograph.data.noise import coloured_noise
from audiograph.runtime.accounting import latency
from audiograph.testing import assert_same, check_stream

PIPELINES = resources.files("audiograph_pipelines")


def test_its_own_file_trained_it():
    shipped = ag.load("detect").pipeline.written()
    assert (
        ag.load(PIPELINES / "detect.yaml", {"scores.labels": shipped["nodes"]["scores"]["labels"]}).pipeline.written()
        == shipped
    )
    assert (PIPELINES / "detect" / "weights.safetensors").stat().st_size < 4e6


def test_it_scores_90_percent_on_the_fold_that_it_never_heard(data):
    metrics = ag.evaluate(ag.load("detect"), data / "esc10").metrics
    assert metrics["recordings"] == 80
    assert metrics["accuracy"] >= 0.9


def test_most_sounds_of_other_kinds_raise_nothing(data):
    kinds = {"cat", "church_bells", "door_wood_knock", "frog", "glass_breaking", "siren", "toilet_flush", "wind"}
    clips = [clip for clip in ag.read_dataset(data / "esc50-excerpts") if clip.labels[0] in kinds][::8]
    with torch.no_grad():
        events = ag.load("detect")(np.stack([ag.read_audio(clip.path, 16000)[:16000] for clip in clips]))["events"]
    assert np.mean([bool(own) for own in events]) < 0.5


@pytest.mark.parametrize("colour", ["white", "pink", "brown"])
@torch.no_grad()
def test_it_is_silent_on_silence_steady_noise_and_hum(colour):
    noise, time = coloured_noise(160_000, colour, np.random.default_rng(0)), np.arange(160_000) / 16000
    rows = [
        *(level * noise for level in (0, 1e-4, 1e-3, 0.01, 0.1)),
        0.003 * noise + 0.05 * np.sin(2 * np.pi * 100 * time),
    ]
    assert ag.load("detect")(np.stack(rows))["events"] == [[]] * len(rows)


def test_streamed_equals_offline_on_real_clips(data, cli):
    clips = [min(folder.glob("5-*")) for folder in sorted((data / "esc10").glob("0*"))]
    graph = ag.load("detect")
    for clip in clips[:4]:
        check_stream(graph, ag.read_audio(clip, 16000))
    whole, live = (cli("run", "detect", *clips, "--format", "jsonl", *flag).stdout for flag in ([], ["--stream"]))
    helpers.assert_same_events(helpers.events_in(live), helpers.events_in(whole))


@pytest.mark.parametrize("name", ["detect", "cached_transformer", "gabor_attention"])
def test_the_latency_bound_holds_and_is_tight(name):
    graph, waits = ag.load(name), []
    with graph.stream(compiled=False) as stream:
        for count in range(1, graph.sample_rate // 20):
            times = stream.push(np.zeros(10, np.float32))["scores"].times[0]
            waits += (10 * count / graph.sample_rate - times).tolist()
    assert max(waits) == pytest.approx(float(latency(graph)), abs=1e-9)


def test_streams_in_lock_step_equal_offline():
    graph, audio = ag.load("detect"), np.stack([helpers.scene(seed=seed) for seed in range(3)])
    with graph.streams(3) as streams:
        pieces = [*(streams.push(chunks) for chunks in np.split(audio, 50, 1)), streams.finish()]
    for row in range(3):
        assert_same("lock step", pieces, graph(audio[row, None]), row)


def test_the_demo_scene_raises_its_two_events_and_no_other(cli):
    done = cli("run", "detect", "--set", "audio.type=synth", "--format", "jsonl")
    assert {"Dog bark", "Fire crackling"} == {event["label"] for event in helpers.events_in(done.stdout)}
