"""`detect` with and without `change_gate`, on one thread, on scenes of ESC-10's fold 5 that are a tenth events."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import torch

import audiograph as ag
from audiograph.evaluation.event_metrics import event_counts, f1, segment_counts
from audiograph.runtime.accounting import usage_on
from timing import one_thread, race, show

HEADER = ("pipeline", "frames kept", "event F1", "segment F1", "encoder, offline", "whole push, live")
DATA = Path(os.environ.get("ESC10", Path(__file__).parents[2] / "shared" / "data" / "esc10"))
GATE = {"gate": {"type": "change_gate", "after": "frontend"}}


def live(graph, audio):
    with graph.stream() as stream:
        for chunk in audio.reshape(-1, 2560):
            stream.push(chunk)


def rows():
    scenes = list(ag.mix_scenes(DATA, ag.SceneOptions(count=10, length=ag.Duration("10min"), busy=0.11), 5))
    audio, frontend = scenes[0][0], ag.load("detect", {"outputs": "frontend"})
    scored = {"events.labels": sorted({mark.label for _, marks in scenes for mark in marks})}
    for name, settings in (("`detect`", scored), ("with `change_gate`", scored | GATE)):
        graph = ag.load("detect", settings)
        with torch.no_grad(), one_thread():
            found = [(marks, graph(own[None])["events"][0]) for own, marks in scenes]
            timed = {"all": lambda g=graph: g(audio[None]), "frontend": lambda: frontend(audio[None])}
            graph.stream()  # compiles
            times = race(timed | {"live": lambda g=graph: live(g, audio)}, rounds=1)
        scores = [
            f"{100 * f1(sum((count(*pair) for pair in found), Counter())):.1f}"
            for count in (event_counts, segment_counts)
        ]
        kept = np.mean([usage_on(graph, own).means().get("frames_kept", 1) for own, _ in scenes])
        yield name, f"{kept:.0%}", *scores, show(times["all"] - times["frontend"]), show(times["live"])
