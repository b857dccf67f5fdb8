"""Each command names the faults in its audio, also when it resumes."""

import io

import numpy as np
import pytest
import soundfile

import audiograph as ag
import helpers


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


def test_huge_samples_of_both_signs_are_named(model):
    audio = helpers.scene().astype(np.float32)
    audio[24000:24002] = 1e25, -1e25
    with pytest.warns(ag.BadSamplesWarning, match="1.500 s"):
        assert ag.load(model)(audio[None], outputs=["scores"])["scores"].values.isfinite().all()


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


def test_decoding_on_several_threads_keeps_each_clip_with_its_own_audio(faulty, tmp_path, monkeypatch, caplog):
    from audiograph.data.decoded import decode

    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    paths = [helpers.write(tmp_path / f"{n}.flac", helpers.scene(seed=n)[: 999 * (30 - n)]) for n in range(30)]
    damaged, gone = faulty / "high/damaged.flac", tmp_path / "gone.wav"
    clips = [ag.Clip(path, ()) for path in (*paths[:9], gone, damaged, *paths[9:])]
    for _ in ("decoded", "cached"):
        with pytest.warns(ag.DamageWarning, match="damaged.flac"):
            found = {clip.path: audio for clip, audio in decode(clips, 16000, lambda *_: None)}
        assert list(found) == [*paths[:9], damaged, *paths[9:]] and "gone.wav" in caplog.text
        assert all(np.array_equal(found[path], soundfile.read(path, dtype="float32")[0]) for path in paths)
