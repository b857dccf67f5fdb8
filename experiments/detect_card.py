"""The figures of docs/detect.md that no single command gives: python experiments/detect_card.py DATA"""

import sys
from pathlib import Path

import numpy as np
import torch

import audiograph as ag
from audiograph.data.noise import coloured_noise

ESC10 = "dog rooster rain sea_waves crackling_fire crying_baby sneezing clock_tick helicopter chainsaw".split()


@torch.no_grad()
def heard(graph, audio):
    return {event.label for event in graph(audio[None])["events"][0]}


def main(data):
    graph = ag.load("detect")
    known = {clip.source for clip in ag.read_dataset(data / "esc10")}
    # The folds that settings were chosen on are left out.
    urban = [c for c in ag.read_dataset(data / "urbansound8k-part") if c.source not in known and c.fold != 2]
    for name, dogs in (("dogs", True), ("other classes", False)):
        found = [heard(graph, ag.read_audio(c.path, 16000)) for c in urban if (c.labels == ("dog_bark",)) == dogs]
        barks, any_event = np.mean(["Dog bark" in each for each in found]), np.mean([bool(each) for each in found])
        print(f"urbansound8k-part, {len(found)} clips of {name}: Dog bark in {barks:.1%}, any event in {any_event:.1%}")
    others = [
        clip for clip in ag.read_dataset(data / "esc50-excerpts") if clip.labels[0] not in ESC10 and clip.fold != 1
    ]
    raised = [bool(heard(graph, ag.read_audio(clip.path, 16000))) for clip in others]
    print(f"esc50-excerpts, {len(raised)} of the other 40 classes: any event in {np.mean(raised):.1%}")
    random, time, events = np.random.default_rng(1), np.arange(60 * 16000) / 16000, 0
    for minute in range(60):
        level = 10 ** (random.uniform(-80, -35) / 20) * (minute % 6 > 0)
        hum = random.random() * np.sin(2 * np.pi * random.choice([50, 60, 100, 120]) * time)
        audio = level * (coloured_noise(len(time), ["white", "pink", "brown"][minute % 3], random) + hum)
        with torch.no_grad():
            events += len(graph(audio[None])["events"][0])
    print(f"an hour of silence, and of noise with hum at -80 to -35 dBFS: {events} events")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
