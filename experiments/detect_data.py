"""Makes the dataset that `detect` is trained on: ESC-10, and phrases strung from Speech Commands' words.

python experiments/detect_data.py ESC10 SPEECH_COMMANDS OUT
"""

import csv
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

import audiograph as ag

RATE, SECONDS = 16000, 5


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
    with (out / "metadata.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["file_name", "label", "fold", "source"], *rows])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
