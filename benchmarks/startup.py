"""How soon `detect` starts, whether the size of a push matters, and what a busy machine costs."""

import contextlib
import os
import subprocess
import sys
import tempfile

import audiograph as ag
import inputs
from commands import out
from timing import AUDIOGRAPH, RATE, one_thread, process, race, show


def against(work, ours, name, theirs, must, aim=""):
    return work, show(ours), f"{name}: {show(theirs)}", f"{ours / theirs:.2f} of its time", must, aim


@contextlib.contextmanager
def environment(**values):
    before = dict(os.environ)
    os.environ.update(values)
    yield
    os.environ.clear()
    os.environ.update(before)


def first_live_use(path):
    with tempfile.TemporaryDirectory() as empty, environment(AUDIOGRAPH_CACHE=empty):
        process(*AUDIOGRAPH, "run", "detect", path, "--stream")


def starts():
    path = inputs.recording(5, RATE, 1)
    contestants = {
        "file": lambda: process(*AUDIOGRAPH, "run", "detect", path),
        "live": lambda: first_live_use(path),
        "torch": lambda: process(sys.executable, "-c", "import torch"),
    }
    times = race(contestants, 5, 0)
    yield against("`run detect` on 5 s, whole process", times["file"], "`import torch`", times["torch"], "0.6", "0.3")
    yield against("the first live use of `detect`", times["live"], "`import torch`", times["torch"], "3", "no wait")


def push_sizes():
    audio, stream = inputs.city(48 * RATE), ag.load("detect").stream()
    sizes = [160, 320, 480, 960, 4800, 16000]  # ms
    pushes = {ms: lambda ms=ms: [*map(stream.push, audio.reshape(-1, ms * RATE // 1000))] for ms in sizes}
    with one_thread():
        times = race(pushes, 15)  # the worst of fifteen ratios is otherwise mostly noise
    pairs = [(longer, shorter) for longer in sizes for shorter in sizes if shorter < longer]
    longer, shorter = max(pairs, key=lambda pair: times[pair[0]] / times[pair[1]])
    work = "a second of audio, in the worst size of push"
    yield against(work, times[longer] / 48, f"pushes of {shorter} ms, not {longer}", times[shorter] / 48, "1.1")


def busy():
    long, clips = inputs.recording(240, RATE, 1), inputs.clips(100)
    commands = {
        "`run detect`": lambda: process(*AUDIOGRAPH, "run", "detect", long),
        "`run` in PyTorch": lambda: process(*AUDIOGRAPH, "run", "detect", long, "--set", "scores.pool=320ms"),
        "`train`": lambda: process(*AUDIOGRAPH, "train", "classify", clips, "--out", out(), "--set", "train.steps=15"),
    }
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        for name, command in commands.items():
            rounds = 1 if name == "`train`" else 11  # one long run evens out as well
            times = race({"usual": command, "one": environment(OMP_NUM_THREADS="1")(command)}, rounds, 0)
            yield against(f"{name} with every core busy", times["usual"], "on one thread", times["one"], "1.15")
    finally:
        for other in others:
            other.kill()


def rows():
    yield from starts()
    yield from push_sizes()
    yield from busy()
