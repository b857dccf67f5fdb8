"""The table of docs/detect.md: python experiments/detect_card.py DATA DEBIAN MODELS [MODEL...]

MODELS holds yamnet.tflite and ontology.json. A MODEL is `yamnet`, or has `detect`'s labels. By default, both are run.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from detect_thresholds import thresholds
from detect_trials import (
    CHOOSING_FOLD,
    CITY,
    CONDITIONS,
    ELEVEN,
    RARE,
    RATE,
    events,
    frames,
    naev_music,
    raised,
    read,
    room_noise,
    under,
)
from detect_trials import yamnet as yamnet_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import audiograph as ag
from audiograph.data.scenes import SceneOptions, scenes_of, write_scenes

HOUSEHOLD = "can_opening clock_alarm door_wood_creaks door_wood_knock glass_breaking keyboard_typing".split()
HOUSEHOLD += "mouse_click vacuum_cleaner washing_machine brushing_teeth pouring_water toilet_flush footsteps".split()
MUSIC = "agriculture cosmostation galacticbattle machina mission ocean peace1 peace2 peace4 peace6 snow".split()


def false_labels(graph, scores, name):
    found = raised(graph, scores)
    shares = np.mean([bool(own & RARE) for own in found]), np.mean([bool(own) for own in found])
    return f"{len(found):,} {name} clips: one of seven absent labels; any event", "{:.1%}; {:.0%}".format(*shares)


def city(graph, data):
    shared = {clip.source for clip in ag.read_dataset(data / "esc50")}
    clips = [clip for clip in ag.read_dataset(data / "urbansound8k-part") if clip.source not in shared]
    truth, audio = np.array([[clip.labels[0] == kind for kind in CITY] for clip in clips]), read(clips)
    columns = [graph.scores.labels.index(label) for label in CITY.values()]
    for condition in CONDITIONS:
        scores = frames(graph, under(condition, audio))
        if condition == "clean":
            unchosen = [own for own, clip in zip(scores, clips, strict=True) if clip.fold != CHOOSING_FOLD]
            yield false_labels(graph, unchosen, "city")
        means = np.stack([own[:, columns].mean(0) for own in scores])
        yield f"city mAP, {condition}", f"{100 * average_precision_score(truth, means):.1f}"


def esc50(graph, data):
    clips = ag.read_dataset(data / "esc50")
    embeddings = np.stack([own.mean(0) for own in frames(graph, read(clips), "encoder")])
    kinds, held = np.array([clip.labels[0] for clip in clips]), np.array([clip.fold == 5 for clip in clips])
    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500)).fit(embeddings[~held], kinds[~held])
    yield "ESC-50's fold 5, a linear head", f"{head.score(embeddings[held], kinds[held]):.1%}"
    at_home = [clip for clip in clips if clip.fold == 5 and clip.labels[0] in HOUSEHOLD]
    yield false_labels(graph, frames(graph, read(at_home)), "household")


def esc10(graph, data):
    clips = [clip for clip in ag.read_dataset(data / "esc10") if clip.fold == 5]
    audio = read(clips)
    for condition in CONDITIONS:
        found = raised(graph, frames(graph, under(condition, audio)))
        right = [clip.labels[0] in own for clip, own in zip(clips, found, strict=True)]
        yield f"ESC-10's fold 5, own label, {condition}", f"{np.mean(right):.1%}"


def scenes(graph, data, fold=5):
    with tempfile.TemporaryDirectory() as folder:
        write_scenes(scenes_of(data / "esc10", SceneOptions(count=30), fold, False), RATE, Path(folder, "scenes"))
        metrics = ag.evaluate(graph, Path(folder, "scenes")).metrics
    yield (
        "scenes: segment F1; onset delay",
        f"{100 * metrics['segment_f1']:.1f}; {1000 * metrics['onset_delay']:.0f} ms",
    )


def quiet_and_music(graph, debian):
    yield "an hour of room noise: events", sum(map(len, events(graph, frames(graph, room_noise(60, 60, seed=1)))))
    tracks = [ag.read_audio(path, RATE) for path in ag.io.find_audio(debian / "usr/share/asterisk/moh")]
    tracks += naev_music(debian, MUSIC)
    found, seconds = [e for own in events(graph, frames(graph, tracks)) for e in own], sum(map(len, tracks)) / RATE
    share = sum(event.offset - event.onset for event in found if event.label == "Music") / seconds
    wrong = sum(event.label in ELEVEN for event in found)
    yield f"{seconds / 60:.0f} min of music: Music; events of the eleven", f"{share:.1%}; {wrong}"


def main(data, debian, models, *names):
    for name in names or ("detect", "yamnet"):
        pipeline, settings = name, {}
        if str(name) == "yamnet":
            pipeline = yamnet_pipeline(models / "yamnet.tflite", models / "ontology.json")
            settings = {"events.on": thresholds(ag.load(pipeline), data, debian)}
        graph, eleven = ag.load(pipeline, settings), ag.load(pipeline, settings | {"events.labels": ELEVEN})
        parts = city(graph, data), esc50(graph, data), esc10(graph, data), scenes(eleven, data)
        for part in (*parts, quiet_and_music(graph, debian)):
            for row, figure in part:
                print(f"| {name} | {row} | {figure} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
