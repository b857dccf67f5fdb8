"""Audio keeps its time through gaps and damage, and what is missing is named."""

import io
import re
import struct
import subprocess
import warnings
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import audiograph as ag
import helpers
from audiograph.data.audio.mono import Mono

RATE = 48000


def tones(seconds, *onsets, rate=RATE):
    """Quiet noise, with a loud tone of 0.2 s at each onset."""
    audio = np.random.default_rng(0).normal(0, 0.02, round(seconds * rate))
    for onset in onsets:
        audio[round(onset * rate) :][: rate // 5] += 0.7 * np.sin(2 * np.pi * 1000 * np.arange(rate // 5) / rate)
    return audio.astype(np.float32)


def onsets(audio):
    loud = np.flatnonzero(np.abs(audio) > 0.4)
    return list(loud[np.diff(loud, prepend=-16000) > 4000] / 16000)


def encoded(path, audio, *options, rate=RATE):
    helpers.ffmpeg("-i", helpers.write(path.with_name("source.wav"), audio, rate), *options, path)
    return path


def heard(read):
    with warnings.catch_warnings(record=True, action="always", category=ag.AudioWarning) as said:
        audio = read()
    return audio, [each.message for each in said if isinstance(each.message, ag.AudioWarning)]


def read(path):
    return heard(lambda: ag.read_audio(path, 16000))


def piped(path):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE, bufsize=0) as cat:
        return heard(lambda: np.concatenate([*ag.io.to_mono(ag.io.decode_pipe(cat.stdout, "-"), 16000, None, "-")]))


def as_live(path):
    with av.open(path) as container:
        chunks = ag.io.container_chunks(container, "camera", live=True)
        return heard(lambda: np.concatenate([*ag.io.to_mono(chunks, 16000, None, "camera")]))


def stretches_in(fault):
    return [(float(start), float(end)) for start, end in re.findall(r"([\d.]+) to ([\d.]+) s", str(fault))]


def retimed(path, codec, stamp, seconds=10, at=(1, 4.5, 8)):
    """`stamp` gives each packet's new time from its old one, or None to leave it out."""
    source = encoded(path.with_name("whole.nut"), tones(seconds, *at), "-c:a", codec)
    with av.open(source) as whole, av.open(path, "w") as out:
        track = out.add_stream_from_template(whole.streams.audio[0])
        for packet in whole.demux():
            if packet.pts is not None and (time := stamp(float(packet.pts * packet.time_base))) is not None:
                packet.pts = packet.dts = round(Fraction(time) / packet.time_base)
                packet.stream = track
                out.mux(packet)
    return path


def without(*gaps):
    return lambda time: None if any(start <= time < end for start, end in gaps) else time


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("x.mkv", "aac"),
        ("x.mp4", "aac"),
        ("x.webm", "libopus"),
        ("x.mka", "flac"),
        ("x.mkv", "libvorbis"),
        ("x.flv", "aac"),
    ],
)
def test_gaps_in_the_timestamps_are_silence(tmp_path, name, codec):
    audio, [fault] = read(retimed(tmp_path / name, codec, without((2, 4), (5, 5.1), (5.5, 7.5))))
    assert onsets(audio) == pytest.approx([1, 4.5, 8], abs=0.03) and not audio[35000:62000].any()
    assert isinstance(fault, ag.DamageWarning)
    np.testing.assert_allclose(stretches_in(fault), [(2, 4), (5, 5.1), (5.5, 7.5)], atol=0.1)


@pytest.mark.parametrize(("name", "codec"), [("x.opus", "libopus"), ("x.ogg", "libvorbis"), ("x.ts", "mp2")])
def test_a_gap_inside_a_page_moves_nothing_after_it(tmp_path, name, codec):
    audio, [fault] = read(retimed(tmp_path / name, codec, without((2.5, 5.5)), at=(1, 8)))
    assert onsets(audio) == pytest.approx([1, 8], abs=0.03) and isinstance(fault, ag.DamageWarning)


@pytest.mark.parametrize("reader", [piped, as_live])
def test_a_gap_is_silence_in_a_stream_too(tmp_path, reader):
    audio, [fault] = reader(retimed(tmp_path / "x.mkv", "aac", without((2, 4))))
    assert onsets(audio) == pytest.approx([1, 4.5, 8], abs=0.03) and isinstance(fault, ag.DamageWarning)


@pytest.mark.parametrize("reader", [read, as_live])
@pytest.mark.parametrize(("codec", "most"), [("aac", 0.01), ("libopus", 0.009), ("wavpack", 0.04)])
def test_jitter_changes_nothing(tmp_path, reader, codec, most):
    random = np.random.default_rng(1)
    wanted, _ = reader(retimed(tmp_path / "even.mkv", codec, lambda time: time + 1))
    audio, faults = reader(retimed(tmp_path / "x.mkv", codec, lambda time: time + 1 + random.uniform(-most, most)))
    np.testing.assert_array_equal(audio, wanted)
    assert not faults


def test_packets_stamped_in_bursts_change_nothing(tmp_path):
    audio, faults = read(retimed(tmp_path / "x.mkv", "libopus", lambda time: time // 0.16 * 0.16 + time % 0.16 / 10))
    assert onsets(audio) == pytest.approx([1, 4.5, 8], abs=0.01) and not faults


@pytest.mark.parametrize("pace", [0.97, 1.03])
def test_a_drifting_clock_is_held_to_the_timestamps(tmp_path, pace):
    audio, faults = read(retimed(tmp_path / "x.mkv", "aac", lambda time: time * pace, 30, [28]))
    assert onsets(audio) == pytest.approx([28 * pace], abs=0.15) and not faults


@pytest.mark.parametrize("start", [50_000, 2**33 / 90_000 - 6])
def test_a_transport_stream_counts_from_its_start_and_through_a_wrap(tmp_path, start):
    audio, faults = read(encoded(tmp_path / "x.ts", tones(10, 1, 8), "-output_ts_offset", start))
    assert onsets(audio) == pytest.approx([1, 8], abs=0.02) and not faults


@pytest.mark.parametrize("reader", [read, piped, as_live])
def test_timestamps_that_start_anew_lose_nothing(tmp_path, reader):
    (tmp_path / "x.ts").write_bytes(2 * encoded(tmp_path / "one.ts", tones(4.8, 1)).read_bytes())
    assert onsets(reader(tmp_path / "x.ts")[0]) == pytest.approx([1, 5.8], abs=0.04)


@pytest.mark.parametrize(("reader", "jump"), [(read, 1e8), (piped, 7200), (as_live, 60)])
def test_a_jump_past_the_limit_is_named_and_makes_no_silence(tmp_path, reader, jump):
    audio, [fault] = reader(retimed(tmp_path / "x.mkv", "aac", lambda time: time + jump * (time > 3)))
    assert onsets(audio) == pytest.approx([1, 4.5, 8], abs=0.03) and "past the limit, at 3.0" in str(fault)


def test_one_corrupt_timestamp_is_passed_over(tmp_path):
    path = encoded(tmp_path / "x.mkv", tones(10, 1, 8), "-c:a", "aac", "-cluster_time_limit", 500, "-write_crc32", 0)
    wanted, content = read(path)[0], bytearray(path.read_bytes())
    content[[*re.finditer(rb"\x1f\x43\xb6\x75.{1,8}?\xe7\x82", content, re.DOTALL)][5].end()] ^= 0x80  # 33 s later
    path.write_bytes(content)
    np.testing.assert_array_equal(read(path)[0], wanted)


@pytest.mark.parametrize("name", ["x.mp4", "x.mkv", "x.ts"])
def test_time_counts_from_the_start_of_the_video(tmp_path, name):
    sound = helpers.write(tmp_path / "sound.wav", tones(4, 1), RATE)
    helpers.ffmpeg("-f", "lavfi", "-i", "color=s=32x32:d=6", "-itsoffset", 2, "-i", sound, tmp_path / name)
    audio, faults = read(tmp_path / name)
    assert onsets(audio) == pytest.approx([3], abs=0.02) and not faults


def test_the_default_track_is_read(tmp_path):
    first, second = (helpers.write(tmp_path / f"{at}.wav", tones(4, at), RATE) for at in (3, 1))
    flags = "-disposition:a:0", "comment", "-disposition:a:1", "default"
    helpers.ffmpeg("-i", first, "-i", second, "-map", 0, "-map", 1, *flags, tmp_path / "x.mkv")
    assert onsets(read(tmp_path / "x.mkv")[0]) == pytest.approx([1], abs=0.01)


@pytest.mark.parametrize(
    "parts",
    [
        [("a.opus", []), ("b.opus", [])],
        [("a.ogg", ["-ar", 44100]), ("b.ogg", ["-ar", 22050, "-ac", 2])],
        [("a.ogg", ["-ac", 2]), ("b.opus", [])],
        [("a.mp3", ["-write_id3v1", 1, "-metadata", "title=a"]), ("b.mp3", ["-metadata", "title=" + "b" * 9000])],
    ],
)
def test_joined_files_are_read_to_the_end(tmp_path, parts):
    joined = b"".join(encoded(tmp_path / name, tones(4, 1), *options).read_bytes() for name, options in parts)
    (tmp_path / "joined").write_bytes(joined)
    audio, faults = read(tmp_path / "joined")
    assert onsets(audio) == pytest.approx([1, 5], abs=0.005) and len(audio) == 8 * 16000 and not faults


def test_a_radio_dump_that_starts_in_mid_stream_has_lost_nothing(tmp_path):
    path = encoded(tmp_path / "x.opus", tones(10, 8))
    pages = re.split(b"(?=OggS\0)", path.read_bytes())[1:]
    path.write_bytes(b"".join(pages[:2] + pages[5:]))
    audio, faults = read(path)
    assert onsets(audio) == pytest.approx([5], abs=0.02) and not faults


@pytest.mark.parametrize("filling", ["zeros", "noise"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((f"x.{ending}", []) for ending in "opus ogg oga mp3 aac flac m4a mp2".split()),
        ("vbr.mp3", ["-q:a", 4, "-ar", 22050]),
        ("untagged.mp3", ["-write_xing", 0, "-ar", 44100]),
    ],
)
def test_damage_is_silence_and_is_named(tmp_path, name, options, filling):
    path = encoded(tmp_path / name, tones(20, 1, 8.5, 18), *options)
    wanted, content = onsets(read(path)[0]), bytearray(path.read_bytes())
    for place in (0.28, 0.63):
        size = len(content) // 40
        junk = bytes(size) if filling == "zeros" else np.random.default_rng(0).bytes(size)
        content[int(place * len(content)) : int(place * len(content)) + size] = junk
    path.write_bytes(content)
    audio, [fault] = read(path)
    assert onsets(audio) == pytest.approx(wanted, abs=0.05 if name in ("x.aac", "vbr.mp3") else 0.001)
    assert isinstance(fault, ag.DamageWarning) and str(path) in str(fault)
    assert sum(end - start for start, end in stretches_in(fault)) > 0.8
    for start, end in stretches_in(fault):
        assert np.abs(audio[int(start * 16000) + 200 : int(end * 16000) - 200]).max(initial=0) < 1e-4


@pytest.mark.parametrize("name", ["x.opus", "x.ogg", "x.flac"])
def test_one_wrong_bit_moves_nothing_wherever_it_is(tmp_path, name):
    path = encoded(tmp_path / name, tones(6, *np.arange(0.4, 6)))
    whole = path.read_bytes()
    first = {"x.flac": whole.find(b"\xff\xf8", 8000)}.get(name) or [*re.finditer(b"OggS", whole)][2].start()
    for at in np.linspace(first + 100, len(whole) * 0.8, 6).astype(int):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        audio, [fault] = read(path)
        found = np.array(onsets(audio))
        assert isinstance(fault, ag.DamageWarning) and len(found) >= 4
        assert np.abs(found - 0.4 - np.round(found - 0.4)).max() < 0.008 and abs(len(audio) - 96000) < 400


def test_an_mp3_that_states_its_frames_keeps_its_time_when_bytes_are_gone(tmp_path):
    path = encoded(tmp_path / "x.mp3", np.r_[np.zeros(5 * RATE), tones(10, 8)], "-q:a", 2)
    content = path.read_bytes()
    path.write_bytes(content[:40000] + content[50001:])
    audio, [fault] = read(path)
    assert onsets(audio) == pytest.approx([13], abs=0.001) and isinstance(fault, ag.DamageWarning)


def test_a_damaged_mp3_on_a_pipe_keeps_its_time(tmp_path):
    path = encoded(tmp_path / "x.mp3", tones(10, 8))
    content = path.read_bytes()
    path.write_bytes(content[:30000] + bytes(8000) + content[38000:])
    audio, [fault] = piped(path)
    assert onsets(audio) == pytest.approx([8], abs=0.03) and isinstance(fault, ag.DamageWarning)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((f"x.{ending}", []) for ending in "opus ogg mp3 aac aiff wav flac au caf w64 webm wma wv avi flv ts".split()),
        ("rf64.wav", ["-rf64", "always"]),
        ("untagged.mp3", ["-write_xing", 0]),
        ("x.m4a", ["-movflags", "faststart"]),
    ],
)
def test_a_cut_file_gives_what_is_there_and_is_named(tmp_path, name, options):
    path = encoded(tmp_path / name, tones(6, 1), *options)
    whole, faults = read(path)
    assert not faults
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10 + 1])
    audio, faults = read(path)
    np.testing.assert_allclose(audio[:30000], whole[:30000], atol=1e-6)
    assert isinstance(faults[-1], ag.CutShortWarning) and str(path) in str(faults[-1])


@pytest.mark.parametrize("format", ["wav", "aiff", "au", "caf", "w64", "flac", "matroska", "mp3", "avi", "flv", "asf"])
def test_a_file_that_was_written_to_a_pipe_is_not_cut(tmp_path, format):
    audio, faults = read(encoded(tmp_path / "x", tones(3, 1), "-f", format, "-seekable", 0))
    assert onsets(audio) == pytest.approx([1], abs=0.05) and not faults


def test_missing_audio_gives_status_1_and_the_rest_complete(tmp_path, cli, model):
    folder = tmp_path / "card"
    whole = helpers.write(folder / "whole.aiff", helpers.scene()).read_bytes()
    (folder / "cut.aiff").write_bytes(whole[: len(whole) // 2])
    helpers.write(folder / "header.wav", np.zeros(0))
    for name in ("a.wac", "b.W4V"):
        (folder / name).write_bytes(b"WAac" + bytes(999))
    done = cli("run", model, folder, "--format", "jsonl")
    assert done.returncode == 1 and done.stderr.count("error: ") == 4 and done.stderr.count("Kaleidoscope") == 2
    assert "cut.aiff: it is cut short" in done.stderr and "header.wav: it holds no samples" in done.stderr
    assert {event["file"] for event in helpers.events_in(done.stdout)} == {
        f"{folder}/{n}.aiff" for n in ("cut", "whole")
    }


@pytest.mark.parametrize("reader", [read, piped])
@pytest.mark.parametrize(("stated", "after"), [(1, b""), (0, b""), (4, b"iXML"), (4, b"acme")])
def test_rf64_gives_all_its_audio_and_no_more(tmp_path, reader, stated, after):
    path = helpers.write(tmp_path / "x.wav", tones(4, 3, rate=16000), format="RF64", subtype="FLOAT")
    content = bytearray(path.read_bytes() + (after and after + struct.pack("<I", 4000) + b"\x3f" * 4000))
    struct.pack_into("<QQQ", content, 20, len(content) - 8, stated * 64000, stated * 16000)
    path.write_bytes(content)
    audio, faults = reader(path)
    np.testing.assert_array_equal(audio, tones(4, 3, rate=16000))
    assert not faults


@pytest.mark.parametrize("reader", [read, piped])
def test_an_audiomoths_triggered_file_is_expanded(tmp_path, reader):
    def quiet(blocks):
        return np.r_[[1 if blocks >> bit & 1 else -1 for bit in range(32)], np.zeros(224)]

    sound = np.round(tones(4.096, 0.6, rate=16000) * 32767)
    data = np.r_[np.zeros(12), quiet(3750), sound, quiet(65), sound[:700]].astype("<i2").tobytes()
    comment = b"Recorded at 05:30:00 01/05/2024 (UTC) by AudioMoth 24F3190361DA5B2C".ljust(424, b"\0")
    header = struct.pack("<4sI4s4sIHHIIHH", b"RIFF", 480 + len(data), b"WAVE", b"fmt ", 16, 1, 1, 16000, 32000, 2, 16)
    header += struct.pack("<4sI4s4sI", b"LIST", 436, b"INFO", b"ICMT", 424) + comment
    (tmp_path / "renamed.wav").write_bytes(header + b"data" + struct.pack("<I", len(data)) + data)
    audio, faults = reader(tmp_path / "renamed.wav")
    np.testing.assert_array_equal(
        audio * 32768, np.r_[np.zeros(12 + 60 * 16000), sound, np.zeros(65 * 256), sound[:700]]
    )
    assert not faults


def mixed(stereo, rate=16000, sizes=()):
    mono = Mono(rate, 16000, None, "x")
    pieces = np.split(stereo.astype(np.float32), np.cumsum(sizes, dtype=int))
    return heard(lambda: np.concatenate([*map(mono.push, pieces), mono.finish()]))


@pytest.mark.parametrize("mode", [[], ["--stream"]])
def test_inverted_stereo_is_heard(tmp_path, cli, model, mode):
    path = helpers.write(tmp_path / "x.wav", np.stack([helpers.scene(), -helpers.scene()], 1), subtype="FLOAT")
    done = cli("run", model, path, "--format", "jsonl", *mode)
    helpers.assert_marks(helpers.events_in(done.stdout))
    assert done.returncode == 0 and "cancel from 0.000 s" in done.stderr
    np.testing.assert_array_equal(read(path)[0], helpers.scene().astype(np.float32))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 9000), max_size=30), st.sampled_from([16000, 44100]))
def test_unequal_noisy_inverted_channels_are_heard_whatever_the_chunks(sizes, rate):
    sound, noise = tones(2, 0.5, 1.5, rate=rate), np.random.default_rng(1).normal(0, 0.02, (2 * rate, 2))
    stereo = np.stack([sound, -0.8 * sound], 1) + noise
    whole, [_] = mixed(stereo, rate)
    assert onsets(whole) == pytest.approx([0.5, 1.5], abs=0.06)
    np.testing.assert_array_equal(mixed(stereo, rate, sizes)[0], whole)


def test_a_repaired_cable_is_heard_again():
    sound = tones(4, 0.5, 2.5, 3.5, rate=16000)
    audio, _ = mixed(np.stack([sound, sound * np.repeat([-1, 1], 32000)], 1))
    assert onsets(audio)[-1] == pytest.approx(3.5, abs=0.001)


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_stereo_is_the_plain_mean(seed):
    random = np.random.default_rng(seed)
    rumble = np.cumsum(random.normal(0, 0.002, (16001, 2)), 0) + np.array([0.1, -0.1])
    apart = np.stack([tones(1, 0.3, rate=16000), np.roll(tones(1, 0.3, rate=16000), seed % 6)], 1)
    for stereo in (rumble, apart, apart * [1, 0], apart * 0):
        audio, faults = mixed(stereo)
        np.testing.assert_array_equal(audio, stereo.astype(np.float32).mean(1))
        assert not faults


def test_huge_samples_of_both_signs_are_named(model):
    audio = helpers.scene().astype(np.float32)
    audio[24000:24002] = 1e25, -1e25
    with pytest.warns(ag.BadSamplesWarning, match="1.500 s"):
        assert ag.load(model)(audio[None], outputs=["scores"])["scores"].values.isfinite().all()
    stereo = np.zeros((16000, 2))
    stereo[8000] = 1e25, -1e25
    assert "0.500 s" in str(mixed(stereo)[1][0])


@pytest.fixture
def faulty(tmp_path):
    """A dataset with a recording that holds NaN, and one that is damaged."""
    folder = helpers.write_beeps(tmp_path / "data", 3)
    helpers.write(folder / "high/nan.wav", np.r_[helpers.scene(), np.nan], subtype="FLOAT")
    flac = io.BytesIO()
    soundfile.write(flac, helpers.scene(), 16000, format="FLAC")
    (folder / "high/damaged.flac").write_bytes(flac.getvalue()[:20000] + bytes(99) + flac.getvalue()[20099:])
    return folder


def named(done):
    return done.returncode, [line for line in done.stderr.splitlines() if line.startswith(("error", "warning"))]


def test_a_resumed_run_reports_what_an_unbroken_one_does(tmp_path, cli, model, faulty, monkeypatch):
    monkeypatch.setattr("audiograph.jobs.journal.Journal.discard", lambda _: None)  # as if killed at the very end
    first, resumed = (cli("run", model, faulty, "--out", tmp_path / "x.jsonl") for _ in range(2))
    assert "Resuming: 8 of 8" in resumed.stderr and named(resumed) == named(first)
    assert first.returncode == 1 and "nan.wav: NaN" in first.stderr and "damaged.flac: lost" in first.stderr


def test_a_resumed_extract_reports_what_an_unbroken_one_does(tmp_path, cli, model, faulty):
    first, resumed = (cli("extract", model, faulty, "--out", tmp_path / "store") for _ in range(2))
    assert "1 were already up to date" in resumed.stderr and named(resumed) == named(first)
    assert first.returncode == 1 and "nan.wav: NaN" in first.stderr and "damaged.flac: lost" in first.stderr
    assert len(ag.FeatureStore(tmp_path / "store")) == 8


def test_training_keeps_a_damaged_recording_and_names_it(faulty):
    from audiograph.data.decoded import decode

    with pytest.warns(ag.DamageWarning, match="damaged.flac"):
        [(_, audio)] = decode([ag.Clip(faulty / "high/damaged.flac", ("high",))], 16000, lambda *_: None)
    assert len(audio) == len(helpers.scene())


@pytest.mark.parametrize(
    ("reader", "ending"),
    [
        (read, "wav"),
        (read, "flac"),
        (read, "aiff"),
        (read, "m4a"),
        (read, "caf"),
        (read, "au"),
        (piped, "wav"),
        (piped, "flac"),
    ],
)
def test_files_joined_with_cat_are_all_read(tmp_path, reader, ending):
    first = encoded(tmp_path / f"a.{ending}", tones(2, 1)).read_bytes()
    if ending == "wav":  # with metadata after its audio
        first = b"RIFF" + struct.pack("<I", len(first) + 4) + first[8:] + b"guan\4\0\0\0none"
    second = encoded(tmp_path / f"b.{ending}", tones(3, 0.5), "-ar", 22050, "-ac", 2, "-af", "volume=1.4").read_bytes()
    (tmp_path / "joined").write_bytes(first + second + first)
    audio, faults = reader(tmp_path / "joined")
    assert onsets(audio) == pytest.approx([1, 2.5, 6], abs=0.06 if ending == "m4a" else 0.001) and not faults


@pytest.mark.parametrize("codec", ["mp3", "pcm_s16le", "ac3"])
def test_an_avi_keeps_its_time_through_damage(tmp_path, codec):
    path = encoded(tmp_path / "x.avi", tones(10, 1, 8), "-c:a", codec)
    (whole, no_faults), content = read(path), bytearray(path.read_bytes())
    middle, size = len(content) // 2, len(content) // 30
    content[middle : middle + size] = bytes(size)
    path.write_bytes(content)
    audio, [fault] = read(path)
    assert onsets(audio)[-1] == pytest.approx(onsets(whole)[-1], abs=0.001) and not no_faults
    assert isinstance(fault, ag.DamageWarning) and 4 < stretches_in(fault)[0][0] < 6
