"""Writes two label tables of ESC-50: python experiments/tuning_tables.py DATA OUT

Each has five clips of each class, from different recordings, to train on. `choose.csv` tests on fold 4, and was used to
choose the recipe of `train detect`. `five.csv` tests on fold 5.
"""

import csv
import random
import sys
from pathlib import Path

import audiograph as ag


def main(data, out):
    out.mkdir(parents=True, exist_ok=True)
    clips = ag.read_dataset(data / "esc50")
    for name, fold in (("choose", 4), ("five", 5)):
        rows = [[clip.path.resolve(), clip.labels[0], "test"] for clip in clips if clip.fold == fold]
        for label in sorted({clip.labels[0] for clip in clips}):
            sources = {clip.source: clip for clip in clips if clip.labels[0] == label and clip.fold < fold}
            rows += [[clip.path.resolve(), label, "train"] for clip in random.Random(0).sample([*sources.values()], 5)]
        with (out / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["file_name", "label", "split"], *rows])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
