"""Heads, audio edges, fingerprints, untrained weights, and what loads without torch."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import audiograph as ag
import helpers
from audiograph.pipeline.fingerprint import fingerprint
from audiograph.testing import CheckFailed, check_stream

AUDIO = helpers.scene()
MEL = {"audio": {"type": "file"}, "mel": {"type": "log_mel", "bands": 8}}


def with_classes(*kinds):
    registry = ag.Registry()
    for kind in kinds:
        registry.register_class(kind)
    return registry


class Prototypes(ag.Head, ag.Pointwise):
    built = 0

    def __init__(self, config, frames):
        super().__init__(config, frames)
        self.predict_labels()
        self.centres = torch.nn.Parameter(torch.randn(len(self.labels), frames.features) / 10)
        self.bias = torch.nn.Parameter(torch.zeros(len(self.labels)))
        Prototypes.built += 1

    def compute(self, frames):
        return torch.sigmoid(frames.flatten(2) @ self.centres.T + self.bias)


def test_an_outsiders_head_trains_and_is_built_once_on_loading(tiny, beeps, tmp_path):
    registry = with_classes(Prototypes)
    ag.train(tiny, beeps, tmp_path / "m", {"scores.type": "prototypes"}, registry=registry)
    Prototypes.built = 0
    graph = ag.load(tmp_path / "m", registry=registry)
    graph.ready()
    assert Prototypes.built == 1 and graph.scores.labels == ("high", "low")
    helpers.assert_marks([event.fields() for event in graph(AUDIO[None])["events"][0]], within=0.25)


class Envelope(ag.Windowed):
    def __init__(self, config, audio):
        super().__init__(config, audio, size=160, hop=160, shape=())

    def compute(self, samples):
        return self.windows(samples).abs().mean(2)


class Smooth(ag.Windowed):
    def __init__(self, config, audio):
        super().__init__(config, audio, size=3)

    def compute(self, samples):
        return self.windows(samples).mean(2)


def test_an_edge_says_whether_it_is_audio():
    nodes = {"audio": {"type": "file"}, "smooth": {"type": "smooth"}, "envelope": {"type": "envelope"}}
    graph = ag.load({"nodes": nodes, "outputs": ["smooth", "envelope"]}, registry=with_classes(Smooth, Envelope))
    assert [frames.spec.channels for frames in graph(AUDIO[None]).values()] == [1, 0]
    assert graph.pipeline.frontends == ["envelope"]


def test_the_fingerprint_follows_options_wiring_and_weights(model):
    def of(graph):
        return graph.fingerprint(["events"])

    first, graph = of(ag.load(model)), ag.load(model)
    graph(AUDIO[None])
    assert of(graph) == first
    graph.nodes["scores"].head.linear.bias.data[0] += 1e-6
    others = [
        graph,
        ag.load(model, {"events.on": 0.7}),
        ag.load(model, {"gate": {"type": "change_gate", "after": "frontend"}}),
    ]
    assert len({first, *map(of, others)}) == 4
    assert ag.load(model, {"events.on": 0.7}).fingerprint(["scores"]) == ag.load(model).fingerprint(["scores"])
    assert fingerprint(ag.load(model, {"train.lr": 0.1}).pipeline) != fingerprint(ag.load(model).pipeline)


@pytest.mark.parametrize("name", ["detect", "gabor_attention", "adaptive_transformer"])
def test_the_fingerprint_is_the_same_in_another_process(name):
    code = f"import torch, audiograph as ag; torch.manual_seed(0); print(ag.load('{name}').fingerprint(['events']))"
    torch.manual_seed(0)
    graph = ag.load(name)
    graph(AUDIO[None, :8000])
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == graph.fingerprint(["events"])


class Peeks(ag.Pointwise):
    def compute(self, frames):
        return frames + 1e-3 * frames.roll(-1, 1)


def test_the_proof_looks_at_the_scores_behind_events(model):
    spliced = {"peeks": {"type": "peeks", "after": "scores"}, "outputs": "events"}
    with pytest.raises(CheckFailed, match="`peeks`"):
        check_stream(ag.load(model, spliced, registry=with_classes(Peeks)), AUDIO, compiled=False)


def test_random_weights_are_refused_and_a_filterbank_is_not(wav, tmp_path):
    graph = ag.load({"nodes": MEL | {"wide": {"type": "linear"}}})
    with pytest.raises(ag.PipelineError, match="node `wide`: this linear has no weights"):
        ag.run(graph, [wav], out=tmp_path / "a.npz")
    graph.nodes["wide"].linear.weight.data.mul_(0.5)  # as the user's own training would
    ag.run(graph, [wav], out=tmp_path / "a.npz")
    ag.run(ag.load("features", {"frontend.type": "gabor"}), [wav], out=tmp_path / "b.npz")
    assert [len(np.load(tmp_path / name)) for name in ("a.npz", "b.npz")] == [2, 2]


@pytest.mark.parametrize(("change", "message"), [("old_{}", "not one model"), (None, "has no weights")])
def test_a_weights_file_that_matches_nothing_is_refused(change, message, model, cli, wav, tmp_path):
    path = shutil.copytree(model, tmp_path / "m") / "weights.safetensors"
    weights = {key: value.clone() for key, value in load_file(path).items()}
    kept = {change.format(key): value for key, value in weights.items()} if change else {}
    save_file(kept or {key: value for key, value in weights.items() if key.startswith("scores")}, path)
    done = cli("run", path.parent, wav)
    assert done.returncode == 2 and message in done.stderr


def test_reading_audio_and_writing_sinks_needs_no_torch(wav, beeps):
    code = f"""
import sys
import audiograph as ag
assert len(ag.read_audio({str(wav)!r}, 16000)) == 64000 and len(ag.read_dataset({str(beeps)!r})) == 20
ag.Event, ag.Sink, ag.Source, ag.run, ag.Registry().subclasses(ag.Sink)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
