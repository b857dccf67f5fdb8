import os
import struct
import subprocess

import numpy as np
import pytest
import soundfile
import soxr

import audiograph as ag
import helpers

TIME = np.arange(48000) / 48000
BURST = (0.8 * np.exp(-(((TIME - 0.6) / 0.002) ** 2)) * np.cos(2 * np.pi * 1000 * (TIME - 0.6))).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (f"{codec}.wav", ["-c:a", codec])
            for codec in "pcm_u8 pcm_s24le pcm_s32le pcm_f32le pcm_f64le pcm_mulaw adpcm_ms adpcm_ima_wav".split()
        ),
        ("rf64.wav", ["-rf64", "always"]),
        ("slow.wav", ["-ar", 8000]),
        ("fast.wav", ["-ar", 384000]),
        ("eight.wav", ["-af", "pan=7.1|" + "|".join(f"c{n}=c0" for n in range(8))]),
        *((f"x.{ending}", []) for ending in "flac ogg opus mp3 aiff m4a webm oga caf WAV".split()),
        ("vbr.mp3", ["-q:a", 4, "-ac", 2]),
        ("wrong.wav", ["-f", "mp3"]),
        ("video.mp4", ["-f", "lavfi", "-i", "color=s=32x32:d=1"]),
        ("video.mkv", ["-f", "lavfi", "-i", "color=s=32x32:d=1", "-c:a", "libopus"]),
    ],
)
def test_a_click_has_the_same_time_in_every_format(tmp_path, name, options):
    helpers.ffmpeg("-i", helpers.write(tmp_path / "source.wav", BURST, 48000), *options, tmp_path / name)
    audio = ag.read_audio(tmp_path / name, 16000)
    assert abs(audio.argmax() - 9600) <= 1 and 0.5 < audio.max() < 0.9
    assert 16000 <= len(audio) < 16800


def test_the_collected_files(data):
    damaged = ("early-eof", "incomplete", "inconsistent", "36bit", "45bit", "53bit", "64bit.")
    for path in ag.io.find_audio(data / "formats"):
        try:
            audio = ag.read_audio(path, 16000)
        except ag.InputError:
            assert any(word in path.name for word in damaged), path
        else:
            assert np.isfinite(audio).all() and (len(audio) or any(word in path.name for word in damaged)), path


def test_resampling_in_chunks_equals_resampling_whole(tmp_path):
    audio = helpers.scene(seconds=5, rate=44100)
    path = helpers.write(tmp_path / "x.wav", audio, 44100, subtype="FLOAT")
    np.testing.assert_array_equal(ag.read_audio(path, 16000), soxr.resample(audio, 44100, 16000))


@pytest.mark.parametrize("claimed", [0, 2000, 2**31 - 1, 2**32 - 1])
def test_a_false_length_loses_no_audio(wav, claimed):
    wanted, content = ag.read_audio(wav, 16000), bytearray(wav.read_bytes())
    struct.pack_into("<I", content, 4, min(claimed + 36, 2**32 - 1))
    struct.pack_into("<I", content, 40, claimed)
    wav.write_bytes(content)
    np.testing.assert_array_equal(ag.read_audio(wav, 16000), wanted)
    with subprocess.Popen(["cat", wav], stdout=subprocess.PIPE, bufsize=0) as cat:
        np.testing.assert_array_equal(
            np.concatenate([chunk[:, 0] for chunk, _ in ag.io.decode_pipe(cat.stdout, "-")]), wanted
        )


def test_metadata_after_the_audio_is_no_audio(wav):
    wav.write_bytes(wav.read_bytes() + b"guan" + struct.pack("<I", 40) + b"x" * 40)
    assert len(ag.read_audio(wav, 16000)) == 64000
    with wav.open("rb") as pipe:
        assert sum(len(chunk) for chunk, _ in ag.io.decode_pipe(pipe, "-")) == 64000


def test_an_mp3_without_a_length_is_read_to_its_end(tmp_path):
    audio = np.r_[np.random.default_rng(0).normal(0, 0.3, 16000), np.zeros(160_000)]
    helpers.ffmpeg("-i", helpers.write(tmp_path / "x.wav", audio), "-q:a", 0, "-write_xing", 0, tmp_path / "x.mp3")
    assert len(ag.read_audio(tmp_path / "x.mp3", 16000)) >= len(audio)


def test_a_tag_in_an_old_encoding_does_no_harm(tmp_path, wav):
    helpers.ffmpeg("-i", wav, "-metadata", "title=cafX", tmp_path / "x.m4a")
    (tmp_path / "x.m4a").write_bytes((tmp_path / "x.m4a").read_bytes().replace(b"cafX", b"caf\xe9"))
    assert len(ag.read_audio(tmp_path / "x.m4a", 16000)) >= 64000


def test_channels(tmp_path, cli, model, offline):
    left, right = helpers.scene(helpers.MARKS[:1]), helpers.scene(helpers.MARKS[1:2])
    path = helpers.write(tmp_path / "x.wav", np.stack([left, right], 1), subtype="FLOAT")
    np.testing.assert_allclose(ag.read_audio(path, 16000), (left + right) / 2)
    np.testing.assert_array_equal(ag.read_audio(path, 16000, channel=2), right)
    each = helpers.events_in(cli("run", model, path, "--set", "audio.channel=each", "--format", "jsonl").stdout)
    assert [(event["file"][-2:], event["label"]) for event in each] == [("#1", "low"), ("#2", "high")]


def test_nan_is_named_with_its_time_and_poisons_nothing(tmp_path, cli, model):
    audio = helpers.scene()
    audio[24000:24010] = np.nan, np.inf, *[1e30] * 8
    done = cli("run", model, helpers.write(tmp_path / "x.wav", audio, subtype="FLOAT"), "--format", "jsonl")
    assert done.returncode == 1 and "1.500 s" in done.stderr
    helpers.assert_marks(helpers.events_in(done.stdout))


def test_nan_in_one_stream_leaves_the_others_alone(model):
    graph, audio = ag.load(model), helpers.scene()
    with graph.streams(2) as streams, pytest.warns(ag.BadSamplesWarning, match="stream 0.*0.000 s"):
        streams.push([np.full(640, np.nan), audio[:640]])
        found = streams.push([audio[640:], audio[640:]])["scores"].values
    np.testing.assert_allclose(found[0, 10:], found[1, 10:], atol=1e-5)


def test_bad_files_are_listed_and_the_rest_complete(tmp_path, model):
    for name in ("a/same.wav", "b/same.wav", "b/鳥の声 é.WAV"):
        helpers.write(tmp_path / name, helpers.scene(), format="WAV")
    for name, content in {
        "a/empty.wav": b"",
        "a/text.mp3": b"hello" * 99,
        "a/.DS_Store": b"x",
        "a/._same.wav": b"x",
    }.items():
        (tmp_path / name).write_bytes(content)
    done = helpers.command(
        "run", model, ".", "gone.wav", "--out", "x.jsonl", cwd=tmp_path, env=os.environ | {"LANG": "C", "LC_ALL": "C"}
    )
    assert done.returncode == 1
    assert [line.split(b": ")[1] for line in done.stderr.splitlines()] == [b"a/empty.wav", b"a/text.mp3", b"gone.wav"]
    files = [event["file"] for event in helpers.events_in((tmp_path / "x.jsonl").read_text("utf-8"))]
    assert files == [name for name in ("a/same.wav", "b/same.wav", "b/鳥の声 é.WAV") for _ in range(3)]


def test_a_playlist_opens_nothing(tmp_path, wav):
    (tmp_path / "list.mp3").write_text(f"ffconcat version 1.0\nfile {wav.name}\n")
    with pytest.raises(ag.InputError):
        ag.read_audio(tmp_path / "list.mp3", 16000)


@pytest.mark.parametrize(("rate", "channels"), [(2, 1), (16000, 100)])
def test_limits_on_rate_and_channels(tmp_path, rate, channels):
    soundfile.write(tmp_path / "x.wav", np.zeros((100, channels)), rate)
    with pytest.raises(ag.InputError, match="past the limit"):
        ag.read_audio(tmp_path / "x.wav", 16000)
