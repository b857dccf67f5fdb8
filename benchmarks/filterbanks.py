"""Gabor and scattering frontends on 8 clips of 5 s."""

import torch
from kymatio.scattering1d.frontend.torch_frontend import ScatteringTorch1D
from speechbrain.lobes.features import Leaf

import audiograph as ag
import inputs
from timing import RATE, race, row


def rows():
    audio = torch.from_numpy(inputs.city(40 * RATE).reshape(8, -1))
    gabor = ag.load("features", {"frontend.type": "gabor", "frontend.compression": "none"})
    leaf = Leaf(64, in_channels=1, use_pcen=False)
    forward = {"audiograph": lambda: gabor(audio)["frontend"].values, "SpeechBrain `Leaf`": lambda: leaf(audio)}
    with torch.no_grad():
        yield row("`gabor`, 64 bands, forward", race(forward, rounds=3), "40x", "100x")
    gabor.train()
    backward = {name: lambda f=function: f().sum().backward() for name, function in forward.items()}
    yield row("`gabor`, with backward", race(backward, rounds=3), "35x", "100x")
    ours, theirs = ag.load("features", {"frontend.type": "scattering"}), ScatteringTorch1D(J=10, shape=5 * RATE, Q=8)
    with torch.no_grad():
        times = race({"audiograph": lambda: ours(audio), "kymatio": lambda: theirs(audio)}, rounds=3)
    yield row("`scattering`, two orders, J 10 and Q 8", times, "1x", "3x")
