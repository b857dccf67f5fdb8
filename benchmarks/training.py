"""A step of `classify` on 32 crops of 2 s: the time of 70 steps less that of 30, so that start-up cancels."""

import inputs
from commands import PLAIN, out
from timing import AUDIOGRAPH, process, race, row


def rows():
    folder = inputs.clips(100)
    commands = {
        "audiograph": lambda n: process(
            *AUDIOGRAPH, "train", "classify", folder, "--out", out(), "--set", f"train.steps={n}"
        ),
        "a DataLoader loop": lambda n: process(*PLAIN, "train", folder, str(n)),
    }
    times = race({(name, n): lambda f=f, n=n: f(n) for n in (30, 70) for name, f in commands.items()}, 1, 0)
    yield row(
        "a training step on the CPU",
        {name: (times[name, 70] - times[name, 30]) / 40 for name in commands},
        "1.2x",
        "2x",
    )
