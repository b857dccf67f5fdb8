"""How well `search` ranks, on the scenes of search_scenes.py.

python experiments/search_scores.py SCENES PIPELINE [NODE]

An example is a call whose caller has at least three. It is left out of the hits and of the truth. A hit is right if it
overlaps a call of the same kind that no better hit has found.
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import torch

import audiograph as ag


def overlaps(hit, call):
    times = hit.onset < float(call["offset"]) and float(call["onset"]) < hit.offset
    return times and Path(hit.file).name == call["file"]


def scores(hits, wanted, examples):
    """Average precision, and precision among the first ten."""
    left, right = [call for call in wanted if call not in examples], []
    total = len(left)
    for hit in hits:
        if not any(overlaps(hit, call) for call in examples):
            found = next((call for call in left if overlaps(hit, call)), None)
            left = [call for call in left if call is not found]
            right.append(found is not None)
    precision = np.cumsum(right) / np.arange(1, len(right) + 1)
    return precision[right].sum() / total, np.sum(right[:10]) / 10


def by_plain_cosine(store, call):
    """The usual method, as a baseline: the mean of the call's frames against the mean of every stretch as long."""
    hop, seconds = float(1 / store.spec.rate), float(call["offset"]) - float(call["onset"])
    count, first = max(1, round(seconds / hop)), round(float(call["onset"]) / hop) + 1
    means = {}
    for item in store:
        frames = torch.nn.functional.avg_pool1d(item["values"].flatten(1).T, count, 1).T
        means[Path(item["file"]).name] = torch.nn.functional.normalize(frames)
    hits = []
    for name, own in means.items():
        cosines = own @ means[call["file"]][first]
        highest = torch.nn.functional.max_pool1d(cosines[None], 2 * count + 1, 1, count)[0]
        for frame in (cosines == highest).nonzero()[:, 0].tolist():
            hits.append(ag.Hit(name, "x", (frame - 1) * hop, (frame - 1) * hop + seconds, float(cosines[frame])))
    return sorted(hits, key=lambda hit: -hit.score)[:200]


def show(name, found):
    average, first_ten = 100 * np.mean(found, 0)
    print(f"{name}: average precision {average:.1f}, first ten {first_ten:.1f} ({len(found)} searches)", flush=True)


def cut_out(scenes, call, path):
    audio, rate = soundfile.read(scenes / call["file"])
    soundfile.write(path, audio[int(float(call["onset"]) * rate) : int(float(call["offset"]) * rate)], rate)
    return path


def main(scenes, pipeline, node=None):
    scenes, graph = Path(scenes), ag.load(pipeline)
    with (scenes / "truth.csv").open() as file:
        calls = list(csv.DictReader(file))
    of_kind = {call["label"]: [each for each in calls if each["label"] == call["label"]] for call in calls}
    ones = [call for call in calls if sum(each["source"] == call["source"] for each in calls) > 2][::5]
    fives = [own[first::3][:5] for own in of_kind.values() for first in range(3) if len(own) >= 15]
    with tempfile.TemporaryDirectory() as folder:
        store = ag.extract(graph, scenes / "truth.csv", Path(folder) / "store", node=node, workers=1)
        if node:
            show("plain cosine", [scores(by_plain_cosine(store, c), of_kind[c["label"]], [c]) for c in ones])

        def marked(examples):
            return [f"{scenes / call['file']}@{call['onset']}-{call['offset']}" for call in examples]

        for name, groups, named in (
            ("one mark", [[call] for call in ones], marked),
            ("one cut-out file", [[call] for call in ones], lambda own: cut_out(scenes, own[0], f"{folder}/a.wav")),
            ("five marks", fives, marked),
        ):
            found = [
                scores(ag.search(graph, named(own), store.folder, top=200, label="x"), of_kind[own[0]["label"]], own)
                for own in groups
            ]
            show(name, found)


if __name__ == "__main__":
    main(*sys.argv[1:])
