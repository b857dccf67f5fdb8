import os

import numpy as np
import pytest

import audiograph as ag
import helpers
from audiograph.core.progress import unwatched
from audiograph.data import decoded


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AUDIOGRAPH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "decoded"


@pytest.fixture
def decodes(cache, monkeypatch):
    """Checks the audio of some files against the reader's, and says which of them were decoded."""

    def run(paths, rate=16000, channel=None):
        read = []
        monkeypatch.setattr(
            decoded, "stream_audio", lambda path, *a, **k: read.append(path) or ag.stream_audio(path, *a, **k)
        )
        found = decoded.decode([ag.Clip(path, (), channel=channel) for path in paths], rate, unwatched)
        for path, (_, audio) in zip(paths, found, strict=True):
            np.testing.assert_array_equal(audio, ag.read_audio(path, rate, channel))
        return read

    return run


@pytest.fixture
def paths(tmp_path):
    stereo = [np.stack([helpers.scene([], 1, seed=n + side) for side in (0, 10)], 1) for n in range(4)]
    return [helpers.write(tmp_path / f"{n}.wav", audio) for n, audio in enumerate(stereo)]


def test_a_file_is_decoded_once_for_each_rate_and_channel(decodes, paths):
    assert decodes(paths[:3]) == paths[:3]
    assert decodes(paths[::-1]) == paths[3:]
    assert decodes(paths, rate=8000) == decodes(paths, channel=2) == paths


def test_a_change_that_keeps_the_size_and_the_time_is_seen(decodes, paths):
    decodes(paths)
    before = paths[0].stat()
    paths[0].write_bytes(paths[1].read_bytes())
    os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert decodes(paths) == paths[:1]


def test_a_copy_that_was_cut_short_is_not_used(decodes, paths, cache):
    decodes(paths[:1])
    os.truncate(next(cache.iterdir()), 4008)
    assert (decodes(paths[:1]), decodes(paths[:1])) == (paths[:1], [])


def test_a_fault_is_reported_every_time(cache, paths):
    os.truncate(paths[0], 30000)
    for _ in range(2):
        with pytest.warns(ag.CutShortWarning):
            decoded.decode([ag.Clip(paths[0], ())], 16000, unwatched)


def test_it_stays_within_its_size_and_keeps_what_is_of_use(decodes, paths, cache, monkeypatch):
    monkeypatch.setenv("AUDIOGRAPH_AUDIO_CACHE_GB", "0.00013")  # two of these files
    assert (decodes(paths), decodes(paths), decodes(paths[:1])) == (paths, paths[2:], [])
    assert (decodes(paths[3:]), decodes([paths[0], paths[3]])) == (paths[3:], [])
    assert sum(path.stat().st_size for path in cache.iterdir()) <= 130_000
    monkeypatch.setenv("AUDIOGRAPH_AUDIO_CACHE_GB", "0")
    assert decodes(paths) == paths and not any(cache.iterdir())
