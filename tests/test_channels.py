"""Audio that keeps its channels, from every kind of input to training and export."""

import json
import re
from pathlib import Path
from socket import create_connection

import numpy as np
import pytest
import soundfile
import soxr
import torch
from websockets.sync.client import connect

import audiograph as ag
import helpers
import pages
import servers
from audiograph.core.registry import installed
from audiograph.testing import check_node, probe_audio
from audiograph.training.channels import augmented
from helpers import chain, frames

AUDIO = probe_audio(8000, channels=3)
ALL = {"channel": "all", "channels": 3}
STEREO = {"audio.channel": "all", "audio.channels": 2}


@pytest.mark.parametrize(
    "node",
    [
        *({"type": name} for name in ("log_mel", "mfcc", "stft", "kaldi_fbank", "cqt", "denoise", "level")),
        {"type": "gabor", "bands": 8, "compression": "pcen"},
        {"type": "scattering", "j": 7, "q": 2},
        {"type": "sinc", "bands": 8},
        {"type": "filter", "cutoff": 300},
        {"type": "resample", "sample_rate": 11025},
    ],
    ids=lambda node: node["type"],
)
def test_a_node_gives_each_channel_what_it_gives_that_channel_alone(node):
    alone, together = chain(node), frames(chain(node, **ALL), AUDIO)
    wanted = np.stack([frames(alone, channel.copy()) for channel in AUDIO.T], -1)
    np.testing.assert_allclose(together, wanted[:, 0] if node["type"] == "level" else wanted, rtol=1e-4, atol=1e-4)


def test_a_block_keeps_the_contract_on_each_channel():
    check_node("level", {"window": "50ms", "averaging": "exponential", "weighting": "Z"}, channels=2, compiled=False)


@pytest.mark.parametrize("encoder", ["conv_stem", "separable_stem", "linear", "gru", "resnet", "sknet", "transformer"])
@pytest.mark.parametrize("frontend", [{"type": "log_mel", "bands": 8}, {"type": "gcc_phat", "max_delay": "4 samples"}])
def test_encoders_hear_every_channel(frontend, encoder):
    graph = chain(frontend, {"type": "masking"}, {"type": encoder}, **ALL).train()
    audio = torch.tensor(AUDIO[None], requires_grad=True)
    values = graph(audio)["n2"].values
    (values * torch.randn_like(values)).sum().backward()
    assert audio.grad.abs().sum(1).all()


def test_channel_picks_or_mixes():
    np.testing.assert_array_equal(frames(chain({"type": "channel", "pick": 3}, **ALL), AUDIO), AUDIO[:, 2])
    np.testing.assert_allclose(frames(chain({"type": "channel"}, **ALL), AUDIO), AUDIO.mean(1), atol=1e-7)


def test_each_channels_level_raises_its_own_events():
    graph = chain({"type": "level", "window": "100ms"}, {"type": "events", "on": -60}, **ALL)
    assert [event.label for event in graph(AUDIO[None] * [0, 1, 0])["n1"][0]] == ["LAeq#2"]


@pytest.mark.parametrize(("delays", "steps"), [([0, 7, -20], 1), ([0, 2.25, -0.5], 4)])
def test_gcc_phat_finds_known_delays_in_noise(delays, steps):
    random = np.random.default_rng(0)
    spectrum = np.fft.rfft(random.normal(size=16000))[:, None]
    audio = np.fft.irfft(spectrum * np.exp(-2j * np.pi * np.outer(np.fft.rfftfreq(16000), delays)), axis=0)
    graph = chain({"type": "gcc_phat", "steps": steps}, **ALL)
    curves = frames(graph, audio + random.normal(size=audio.shape)).mean(0)
    assert (curves.argmax(0) / steps - 32).tolist() == [delays[1], delays[2], delays[2] - delays[1]]
    assert 0.9 < frames(graph, audio)[5:-5].max(1).min() <= 1


@pytest.mark.parametrize(
    ("node", "source", "message"),
    [
        ({"type": "log_mel"}, {"channel": "all"}, "needs their number"),
        ({"type": "log_mel"}, {"channels": 4}, "add `channel: all`"),
        ({"type": "gcc_phat"}, {}, "compares channels"),
        ({"type": "channel", "pick": 4}, ALL, "no channel 4; its input has 3"),
        ({"type": "model", "from": "detect"}, ALL, "hears 1 channel"),
    ],
)
def test_a_pipeline_with_the_wrong_channels_is_refused(node, source, message):
    with pytest.raises(ag.PipelineError, match=message):
        chain(node, **source)


def test_arrays_with_the_wrong_channels_are_refused():
    graph = chain({"type": "log_mel"}, **ALL)
    with pytest.raises(ag.AudiographError, match=r"\[batch, samples, 3\]"):
        graph(AUDIO.T[None])
    with pytest.raises(ag.AudiographError, match=r"\[samples, 3\]"):
        graph.stream(compiled=False).push(AUDIO[:, 0])
    with pytest.warns(ag.BadSamplesWarning, match="first at 0.250 s"):
        graph.stream(compiled=False).push(np.where(np.arange(8000)[:, None] == 4000, np.nan, AUDIO))


def test_files_keep_their_channels_and_one_with_others_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "copy.yaml").write_text("nodes: {audio: {type: file, channel: all, channels: 3}, out: {type: wav}}")
    long = probe_audio(400_000, channels=3)
    for name, audio, rate in (("long", long, 22050), ("short", AUDIO, 16000), ("stereo", AUDIO[:, :2], 16000)):
        helpers.write(tmp_path / f"{name}.wav", audio, rate, subtype="FLOAT")
    done = cli("run", "copy.yaml", "long.wav", "stereo.wav", "short.wav", "--out", "wav=out/")
    assert done.returncode and "stereo.wav: it has 2 channels, and the pipeline reads 3" in done.stderr
    assert sorted(path.name for path in (tmp_path / "out").glob("*.wav")) == ["long.wav", "short.wav"]
    np.testing.assert_array_equal(soundfile.read("out/short.wav", dtype="float32")[0], AUDIO)
    np.testing.assert_allclose(soundfile.read("out/long.wav")[0], soxr.resample(long, 22050, 16000), atol=1e-5)


@pytest.mark.parametrize("name", installed().offers("augmentation"))
def test_an_augmentation_treats_the_channels_alike(name):
    mono = torch.tensor(AUDIO.T.copy())
    labels = torch.eye(3)
    batch = ag.Batch(mono, torch.full((3,), 8000), labels, labels[:, None].repeat(1, 25, 1), 320, 16000)
    augmentation = installed().find("augmentation", name).value(chance=1)
    wanted = augmentation(batch, torch.Generator().manual_seed(0))
    found = augmented(augmentation, batch.with_(audio=torch.stack([mono] * 2, 2)), torch.Generator().manual_seed(0))
    if name == "noise":
        added = (found.audio - mono[:, :, None]).unbind(2)
        assert not torch.allclose(*added, atol=1e-5)
    else:
        torch.testing.assert_close(found.audio, torch.stack([wanted.audio] * 2, 2))
        torch.testing.assert_close(found.labels, wanted.labels)


def test_the_manuals_recipe_learns_direction_within_10_degrees_in_unheard_rooms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs" / "channels.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    metrics = ag.evaluate(ag.train("direction", "rooms", "finder"), "rooms").metrics
    assert metrics["recordings"] == 100
    assert metrics["median_error"] < 10


def beeping(sides, seconds, seed=0):
    """Only the channel that a beep is in tells its label."""
    channels = [[("high", *times) for side, *times in sides if side == own] for own in ("left", "right")]
    return np.stack([helpers.scene(marks, seconds, seed=2 * seed + n) for n, marks in enumerate(channels)], 1)


MARKS = [("left", 0.5, 1.1), ("right", 2.0, 2.5)]
SCENE = beeping(MARKS, 3, seed=99)


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sides")
    for n in range(20):
        side = ("left", "right")[n % 2]
        helpers.write(folder / side / f"{n}.wav", beeping([(side, 0.2 + 0.01 * n, 0.7 + 0.01 * n)], 1.2, n))
    return folder


@pytest.fixture(scope="module")
def stereo(tiny, sides, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stereo")
    ag.train(tiny, sides, folder / "model", STEREO | {"train.augment": {"gain": {}}}, fold=1)
    ag.export(ag.load(folder / "model"), folder / "model.onnx")
    return folder


@pytest.mark.xdist_group("stereo")
class TestATrainedModel:
    @pytest.mark.parametrize("name", ["model", "model.onnx"])
    def test_it_tells_the_sides_and_its_sinks_keep_them(self, stereo, name, cli, tmp_path):
        wav = helpers.write(tmp_path / "x.wav", SCENE)
        outs = ["--out", "jsonl=-", "--out", f"clips={tmp_path}/clips/", "--out", tmp_path / "x.png"]
        helpers.assert_marks(helpers.events_in(cli("run", stereo / name, wav, *outs).stdout), MARKS)
        (clip,) = (tmp_path / "clips" / "right").iterdir()
        left, right = soundfile.read(clip)[0].std(0)
        assert right > 20 * left

    def test_it_is_scored_in_noise_and_from_a_store(self, stereo, sides, tmp_path):
        graph = ag.load(stereo / "model")
        metrics = ag.evaluate(graph, sides, fold=1, snrs=[30]).metrics
        assert metrics["accuracy"] == metrics["by_snr"]["30"]["accuracy"] == 1
        ag.extract(graph, sides, tmp_path / "store", workers=1)
        assert ag.evaluate(graph, tmp_path / "store", fold=1).metrics["accuracy"] == 1

    def test_its_weights_do_not_fit_other_channels(self, stereo):
        with pytest.raises(ag.AudiographError, match="channels"):
            ag.load(stereo / "model", {"audio.channels": 3})

    def test_it_reads_standard_input(self, stereo):
        options = "-", "--format", "jsonl", "--rate", 16000, "--encoding", "f32le"
        done = helpers.command("run", stereo / "model.onnx", *options, input=SCENE.tobytes())
        helpers.assert_marks(helpers.events_in(done.stdout), MARKS)

    def test_it_reads_a_url(self, stereo, cli, tmp_path):
        content = helpers.write(tmp_path / "x.wav", SCENE).read_bytes()

        def answer(request, _):
            request.send_response(200)
            request.send_header("Content-Length", str(len(content)))
            request.end_headers()
            request.wfile.write(content)

        with servers.serving(answer) as port:
            done = cli("run", stereo / "model.onnx", f"http://127.0.0.1:{port}/x.wav", "--format", "jsonl")
        helpers.assert_marks(helpers.events_in(done.stdout), MARKS)

    def test_it_is_served(self, stereo):
        def stream(address, query, audio):
            url = f"ws://{address}/stream?encoding=f32le&{query}"
            with connect(url, sock=create_connection(address.split(":"))) as socket:
                if (first := json.loads(socket.recv()))["type"] == "error":
                    return first["message"]
                socket.send(audio.tobytes())
                socket.send("end")
                return [message for message in map(json.loads, socket) if message["type"] == "event"]

        with pages.serving(stereo / "model.onnx") as address:
            helpers.assert_marks(stream(address, "channels=2&rate=32000", soxr.resample(SCENE, 1, 2)), MARKS)
            assert "reads 2 channels" in stream(address, "", SCENE[:, 0])
