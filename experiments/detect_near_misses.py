"""Audio for `detect`'s second run: python experiments/detect_near_misses.py MODEL DATA DEBIAN AUDIO OUT

After the first run, MODEL takes machines for helicopters, and drills and guitars for chainsaws. OUT gets more of those:
the stretches of the folder AUDIO in which it hears a machine, at other speeds; generated tools; and more music.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import soxr
from decoys import RATE, SAMPLES, TIME, Maker, unit
from detect_data import game_tracks, read, strung
from detect_trials import frames
from scipy import signal

import audiograph as ag

MACHINES = ["Engine", "Vehicle", "Aircraft", "Train", "Tools", "Vacuum cleaner", "Blender", "Wind", "Mechanisms"]
REPLAYS, TOOLS, PARTS_A_TRACK = 480, 300, 3


class Workshop(Maker):
    def hammer(self):
        """Hard, fast and regular blows, over a compressor."""
        turns = TIME * self.between(11, 45) + 0.15 * self.wander(3)
        blows = np.diff(turns // 1, prepend=turns[0] // 1) * np.exp(0.3 * self.random.normal(size=SAMPLES))
        ring = np.exp(-TIME[:2000] / self.between(0.004, 0.04))
        if self.chance(0.5):
            rattle = signal.fftconvolve(blows, ring)[:SAMPLES] * self.resonant(self.clip(["machine"]), 0)
        else:
            rattle = signal.fftconvolve(blows, ring * self.noise()[:2000])[:SAMPLES]
        return unit(rattle) + self.between(0.1, 1) * self.clip(["machine"])

    def drill(self):
        pitch = self.between(150, 900) * np.exp(self.between(0.01, 0.15) * self.wander(self.between(0.7, 4)))
        grind = self.resonant(self.clip(["machine"], self.between(1, 2.5)), 0)
        return self.resonant(np.diff(self.harmonic(pitch, 0.01), prepend=0), 0) + self.between(0.3, 3) * grind

    def fan(self):
        rumble = signal.lfilter([1], [1, self.between(0.01, 0.3) - 1], self.random.normal(size=SAMPLES))
        hum = self.resonant(self.harmonic(np.full(SAMPLES, self.between(25, 130)), 0.002), 0)
        return unit(rumble) + self.between(0.05, 1.5) * hum + self.between(0.1, 2) * self.clip(["machine"], 0.7)

    def hurried(self):
        return self.clip(["Chainsaw", "Helicopter"], self.between(1.7, 2.8))

    def anything(self):
        audio = self.random.choice([self.hammer, self.drill, self.fan, self.hurried], p=[0.3, 0.3, 0.3, 0.1])()
        audio = self.in_a_room(audio) if self.chance(0.6) else audio
        return audio * self.between(0.1, 0.9) / np.abs(audio).max()


def machines(model, audio):
    whole = np.concatenate([read(audio / f"{name}.flac") for name in ("esc50", "effects")])
    pieces = whole[: len(whole) // SAMPLES * SAMPLES].reshape(-1, SAMPLES)
    columns = [model.scores.labels.index(label) for label in MACHINES]
    return pieces[[np.median(own[:, columns].max(1)) > 0.12 for own in frames(model, pieces)]]


def main(model, data, debian, audio, out):
    random, real = np.random.default_rng(0), defaultdict(list)
    for clip in ag.read_dataset(data / "esc10"):
        if clip.fold != 5:
            real[clip.labels[0]].append(read(clip.path))
    real["machine"] = machines(ag.load(model), audio)
    workshop = Workshop(real, random)
    replayed = real["machine"][random.integers(len(real["machine"]), size=REPLAYS)]
    parts = (np.array_split(read(path), PARTS_A_TRACK) for path in game_tracks(debian))
    kinds = {
        "machines": [soxr.resample(piece, RATE * workshop.between(0.55, 2), RATE) for piece in replayed],
        "tools": [workshop.anything() for _ in range(TOOLS)],
        "music": [part[-8 * RATE :] for own in parts for part in own],
    }
    out.mkdir(parents=True)
    for name, clips in kinds.items():
        joined = strung(clips, random)
        soundfile.write(out / f"{name}.flac", joined.clip(-1, 1), RATE)
        print(f"{name}: {len(joined) / RATE / 60:.0f} min")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
