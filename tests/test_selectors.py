import numpy as np
import pytest
import torch

import audiograph as ag
import helpers
from audiograph.runtime.accounting import accounts, usage_on
from audiograph.testing import check_pipeline, check_stream, probe_audio
from audiograph_training.prefixes import PrefixPairs
from audiograph_training.steering import Steering

SMALL = {"encoder.width": 16, "encoder.feed_forward": 16}
GATED = {"extends": "detect", "nodes": {"gate": {"type": "change_gate", "after": "frontend", "hold": "200ms"}}}


@pytest.mark.parametrize(("name", "millions"), [("adaptive_transformer", 0.83), ("cnn", 1.6), ("crnn", 1.9)])
def test_sizes(name, millions):
    assert sum(weight.numel() for weight in ag.load(name).parameters()) / 1e6 == pytest.approx(millions, rel=0.02)


@pytest.mark.parametrize("name", ["adaptive_transformer", "crnn", "gabor_attention", "sknet", "resnet", "cnn"])
def test_pipelines_stream_as_they_run_offline(name):
    graph = ag.load(name, SMALL if name == "adaptive_transformer" else {})
    check_stream(graph, probe_audio(graph.sample_rate), compiled=False)


def test_change_equals_the_formula():
    found = ag.load("adaptive_transformer")(probe_audio(8000)[None], outputs=["frontend", "change"])
    distance = np.r_[0, np.linalg.norm(np.diff(found["frontend"].row(0), axis=0), axis=1)]
    wanted = [distance[max(0, t - 4) : t + 1].mean() for t in range(len(distance))]
    np.testing.assert_allclose(found["change"].row(0)[:, 0], wanted, atol=1e-4)


def torch_encoder(blocks, norm):
    layers = []
    for block in blocks:
        layer = torch.nn.TransformerEncoderLayer(16, 4, 16, 0.0, "gelu", batch_first=True, norm_first=True)
        layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = block.project.weight, block.project.bias
        layer.self_attn.out_proj, layer.norm1 = block.merge, block.norm
        layer.norm2, layer.linear1, _, layer.linear2 = block.feed_forward
        layers.append(layer)

    def encode(tokens, context):
        age = torch.arange(len(tokens))[:, None] - torch.arange(len(tokens))
        bias = torch.where(
            (age >= 0) & (age < context), -(2.0 ** torch.tensor([-2, -4, -6, -8]))[:, None, None] * age, -torch.inf
        )
        for layer in layers:
            tokens = layer(tokens[None], bias)[0]
        return norm(tokens)

    return encode


def test_window_mode_equals_torchs_encoder_on_each_chosen_window():
    graph = ag.load("adaptive_transformer", SMALL)
    choices = torch.arange(26) % 4
    given = {"context": torch.eye(4)[choices][None]}
    audio = probe_audio(40500)[None]
    found = graph(audio, outputs=["encoder.embed"])
    found["encoder"] = Steering(graph, "context").run(audio, None, "encoder", given)
    tokens, window = found["encoder.embed"].row(0), graph.nodes["encoder"].window
    encode = torch_encoder(window.blocks, window.norm)
    for k, choice in enumerate(choices):
        end, length = 10 * (k + 1), [25, 50, 100, 200][choice]
        torch.testing.assert_close(found["encoder"].row(0)[k], encode(tokens[max(0, end - length) : end], 200).mean(0))


def test_cached_mode_equals_torchs_encoder_with_a_banded_mask():
    graph = ag.load("cached_transformer", SMALL | {"encoder.context": "300ms"})
    found, node = graph(probe_audio(48000)[None], outputs=["encoder.embed", "encoder"]), graph.nodes["encoder"]
    encode = torch_encoder([node.block1.attention, node.block2.attention], node.norm.norm)
    torch.testing.assert_close(found["encoder"].row(0), encode(found["encoder.embed"].row(0), 30))


def test_a_shorter_window_costs_less():
    def cost(length):
        graph = ag.load("adaptive_transformer", {"context.type": "threshold_context", "context.thresholds": length})
        return sum(each.multiply_adds for each in accounts(graph, usage_on(graph, probe_audio(16000))))

    assert cost([0, 0, 0]) < cost([1e9, 1e9, 1e9]) / 8


@pytest.mark.parametrize("name", ["detect", "adaptive_transformer"])
def test_the_same_audio_scores_the_same_after_1000_hours(name):
    graph, audio = ag.load(name, SMALL if name != "detect" else {}), probe_audio(16000 * 7)
    found = []
    for hours in (0, 1000):
        with graph.stream() as stream:
            stream.push(audio[:80000])  # fills every cache
            stream.streams.slots[0].done += hours * 3600 * 16000
            found.append(torch.cat([stream.push(chunk)["scores"].row(0) for chunk in audio[80000:].reshape(20, -1)]))
    assert torch.equal(*found)


def test_a_gated_model_keeps_its_weights_and_the_contract():
    graph = ag.load(GATED)
    assert not graph.untrained.names()
    assert "split at the gate" in graph.stream().streams.engine.description
    check_pipeline(graph)


@torch.no_grad()
def test_behind_a_gate_the_encoder_sees_only_kept_frames_and_holds_between():
    graph, audio = ag.load(GATED), helpers.scene([("low", 2.5, 2.8)], 5)
    found = graph(audio[None], outputs=["frontend", "gate.keep", "scores"])
    keep = torch.nn.functional.max_pool1d(found["gate.keep"].row(0).T, 16, ceil_mode=True)[0] > 0
    assert 0.1 < keep.float().mean() < 0.4 and keep[16:18].all()
    frames = found["frontend"].row(0)[keep.repeat_interleave(16)[:501]]
    wanted = ag.load("detect").starting_at("frontend")(frames[None], outputs=["scores"])["scores"].row(0)
    torch.testing.assert_close(found["scores"].row(0), wanted[keep.cumsum(0) - 1])
    check_stream(graph, audio)


def test_nothing_behind_a_gate_may_read_around_it():
    nodes = GATED["nodes"] | {"both": {"type": "concat", "input": ["gate", "frontend"]}}
    with pytest.raises(ag.PipelineError, match="`both` is behind the gate"):
        ag.load({"extends": "detect", "nodes": nodes})


def test_the_selector_learns_which_sounds_need_a_long_context(tmp_path):
    """A steady tone is known at once. Slow beeps and slower ones differ only over a long time."""
    random, time = np.random.default_rng(0), np.arange(48000) / 16000
    for n in range(6):
        beeps = np.sin(2 * np.pi * 500 * time)
        sounds = {
            "steady": np.sin(2 * np.pi * 3000 * time),
            "even": beeps * ((time + random.random()) % 0.6 < 0.3),
            "mostly on": beeps * ((time + random.random()) % 0.6 < 0.5),
        }
        for label, sound in sounds.items():
            helpers.write(
                tmp_path / "data" / label / f"{n}.wav",
                0.2 * sound + 0.03 * beeps * (label != "steady") + random.normal(0, 0.001, 48000),
            )
    settings = SMALL | {"frontend.bands": 12, "frontend.hop": "50ms", "encoder.blocks": 1, "context.frames": 2}
    settings |= {"context.lengths": ["100ms", "1200ms"], "train.augment": None, "train.steps": 450, "train.lr": 1e-2}
    settings |= {"train.stages.adaptive.lr": 1e-2, "train.stages.adaptive.objective.budget": 1}
    settings |= {"train.stages.short": None, "train.stages.fixed.share": 4, "train.stages.fixed.lr": 1e-2}
    settings |= {"train.crop": "3s", "masking.bands": 0, "masking.frames": 0, "masking.ripple": 0}
    graph = ag.train("adaptive_transformer", tmp_path / "data", tmp_path / "model", settings, fold="none")
    means = {
        label: usage_on(graph, ag.read_audio(tmp_path / "data" / label / "0.wav", 16000)).means() for label in sounds
    }
    assert means["steady"]["mean_context"] < 0.3
    assert min(means["even"]["mean_context"], means["mostly on"]["mean_context"]) > 0.8


@pytest.mark.parametrize("mode", ["window", "cached"])
def test_what_follows_a_prefix_has_no_effect_on_it(mode):
    graph, audio = ag.load("adaptive_transformer", SMALL | {"encoder.mode": mode}), probe_audio(32000)
    whole, prefix = (graph(audio[None], [length])["scores"].row(0) for length in (32000, 16400))
    settled = len(prefix) - (1 if mode == "window" else 3)
    torch.testing.assert_close(prefix[:settled], whole[:settled])


@pytest.mark.parametrize("mode", ["window", "cached"])
def test_the_passes_for_all_choices_equal_one_plain_pass_for_each(mode):
    graph = ag.load("adaptive_transformer", SMALL | {"encoder.mode": mode})
    steering, audio, lengths = Steering(graph, "context"), torch.randn(2, 40000), torch.tensor([40000, 21000])
    given = {name: each.values for name, each in graph(audio, lengths, outputs=steering.shared).items()}
    used, batch = torch.tensor([[3, 24], [12, 12]]), ag.Batch(audio, lengths, None, None, 320, 16000)
    for choice, found in enumerate(steering.by_choice(batch, graph.logits, given, range(4), used)):
        always = {"context": torch.eye(4)[choice].expand_as(given["context"])}
        wanted = steering.run(audio, lengths, graph.logits, given | always).values
        torch.testing.assert_close(*(each.take_along_dim(used[:, :, None], 1) for each in (found, wanted)))


def test_a_window_that_holds_no_sound_is_taught_no_label():
    graph = ag.load("adaptive_transformer", SMALL | {"scores.labels": ["bark", "tick"]}).train()
    rows, activity, taught = 64, torch.zeros(1, 150, 2), []
    activity[:, :5, 0] = 1  # a bark in the first 0.1 s of 3 s
    labels, lengths = activity.amax(1).expand(rows, -1), torch.full((rows,), 48000)
    batch = ag.Batch(torch.randn(rows, 48000), lengths, labels, activity.expand(rows, -1, -1), 320, 16000)

    def loss(logits, targets, exclusive):
        taught.append(targets[:, 0, 0])
        return -targets * logits.log_softmax(2)

    torch.manual_seed(0)
    PrefixPairs(step=ag.Duration("0ms"))(graph, batch, loss)
    by_length = torch.stack(taught[::2])
    assert by_length.unique().tolist() == [0.5, 1] and (by_length.diff(dim=0) >= 0).all()
    shares = [seconds / 3 for seconds in (0.25, 0.5, 1, 2)]
    assert (by_length == 1).float().mean(1).tolist() == pytest.approx(shares, abs=0.12)


@pytest.mark.parametrize(
    ("up_to", "frames"), [(None, 200), ("500ms", 50), ("900ms", 50), ("100 frames", 100), ("100ms", 25)]
)
def test_a_stage_can_train_on_shorter_windows(up_to, frames):
    graph, seen = ag.load("adaptive_transformer", SMALL | {"scores.labels": ["bark", "tick"]}).train(), []
    graph.nodes["encoder"].window.norm.register_forward_pre_hook(lambda _, given: seen.append(given[0].shape[1]))
    batch = ag.Batch(torch.randn(2, 32000), torch.full((2,), 32000), torch.eye(2), torch.ones(2, 100, 2), 320, 16000)
    PrefixPairs(context="longest", up_to=up_to and ag.Duration(up_to))(graph, batch, lambda logits, *_: logits)
    assert seen == [frames]


def test_a_limit_on_windows_is_refused_where_the_selector_chooses():
    graph = ag.load("adaptive_transformer", SMALL | {"scores.labels": ["bark", "tick"]}).train()
    batch = ag.Batch(torch.randn(2, 32000), torch.full((2,), 32000), torch.eye(2), torch.ones(2, 100, 2), 320, 16000)
    with pytest.raises(ag.AudiographError, match="only with `context: longest`"):
        PrefixPairs(up_to=ag.Duration("500ms"))(graph, batch, lambda logits, *_: logits)


def test_the_selector_on_classify_compiles():
    graph = ag.load("classify_adaptive", SMALL | {"stem.channels": [4, 4, 4, 4], "encoder.blocks": 1})
    assert graph.streams(1).engine.compiled
    check_stream(graph, probe_audio(48000), compiled=True)
