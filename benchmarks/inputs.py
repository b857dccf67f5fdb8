"""Recordings for the benchmarks, each made once for a run."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import audiograph as ag

FOLDER = Path(tempfile.mkdtemp(prefix="audiograph-benchmarks-"))
atexit.register(shutil.rmtree, FOLDER)
SHARED = Path(__file__).parents[2] / "shared"
CITY = Path(os.environ.get("CITY", SHARED / "data" / "urbansound8k-part"))
YAMNET = Path(os.environ.get("YAMNET", SHARED / "models" / "yamnet.tflite"))


@functools.cache
def city(samples):
    """Real recordings at 16 kHz, end to end. Where they are not at hand, made sounds."""
    paths = ag.io.find_audio(CITY)[::10] if CITY.is_dir() else []
    return np.resize(np.concatenate([ag.read_audio(path, 16000) for path in paths] or [scene(16000)]), samples)


@functools.cache
def scene(rate):
    """24 seconds of made sounds."""
    source = ag.load("features", {"audio.type": "synth", "audio.sample_rate": rate}).pipeline.nodes["audio"]
    return np.concatenate(list(next(source.instance.recordings([])).read()))


@functools.cache
def recording(seconds, rate=44100, channels=2, ending="wav"):
    path = FOLDER / f"{seconds}s-{rate}-{channels}.{ending}"
    with soundfile.SoundFile(path, "w", rate, channels) as file:
        for second in range(seconds):
            file.write(np.repeat(scene(rate)[second % 24 * rate :][:rate, None], channels, 1))
    return path


@functools.cache
def clips(count):
    """Ten classes of 44.1 kHz mono WAV files, from 1 to 4 s long. Every hundredth has the same bytes."""
    folder, paths = FOLDER / f"clips-{count}", []
    for n in range(count):
        paths.append(path := folder / f"class{n % 10}" / f"{n}.wav")
        path.parent.mkdir(parents=True, exist_ok=True)
        if n < 100:
            soundfile.write(path, scene(44100)[n * 8000 :][: 44100 + n * 37 % 100 * 1323], 44100)
        else:
            os.link(paths[n % 100], path)
    return folder
