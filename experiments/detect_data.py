"""Makes the dataset that `detect` is trained on: ESC-10, phrases strung from Speech Commands' words, and decoys.

python experiments/detect_data.py ESC10 SPEECH_COMMANDS OUT
"""

import csv
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from decoys import RATE, decoy

import audiograph as ag

SECONDS, DECOYS_A_FOLD = 5, 1200


def phrase(words, random):
    """One speaker's words, each cut to its sound, with short pauses."""
    parts = []
    while sum(map(len, parts)) < SECONDS * RATE:
        audio = ag.read_audio(words[random.integers(len(words))], RATE)
        loud = np.flatnonzero(np.abs(audio) > 0.08 * np.abs(audio).max())
        before, after = (RATE * random.uniform(0.01, 0.12, 2)).astype(int)
        parts.append(audio[max(0, loud[0] - before) : loud[-1] + after] if len(loud) else audio)
    return np.concatenate(parts)[: SECONDS * RATE]


def main(esc10, speech, out):
    out.mkdir(parents=True)
    rows = [[clip.path.resolve(), clip.labels[0], clip.fold, clip.source] for clip in ag.read_dataset(esc10)]
    speakers = defaultdict(list)
    for clip in ag.read_dataset(speech):
        speakers[clip.source, clip.split].append(clip.path)
    random = np.random.default_rng(0)
    for (speaker, split), words in sorted(speakers.items()):
        if len(words) >= 6:
            soundfile.write(out / f"{speaker}.flac", phrase(words, random), RATE)
            rows.append(
                [f"{speaker}.flac", "Speech", 5 if split == "test" else 1 + zlib.crc32(speaker.encode()) % 4, speaker]
            )
    for fold in range(1, 5):
        # A decoy borrows only from its own fold, so that holding a fold out holds out all of it.
        real = defaultdict(list)
        for path, label, *_ in (row for row in rows if row[2] == fold):
            real[label].append(ag.read_audio(out / path, RATE))
        for name in (f"decoy-{fold}-{number}.flac" for number in range(DECOYS_A_FOLD)):
            soundfile.write(out / name, decoy(real, random), RATE)
            rows.append([name, "", fold, name])
    with (out / "metadata.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["file_name", "label", "fold", "source"], *rows])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
