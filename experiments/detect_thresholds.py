"""Each label's `on` threshold, chosen on audio that the card does not report on."""

import csv

import numpy as np
from detect_trials import CONDITIONS, ELEVEN, ESC10, FREE, RATE, frames, naev_music, read, room_noise, under

import audiograph as ag

USUAL, LOWEST, HIGHEST = 0.4, 0.15, 0.9
LEAST_OF_TEN = 0.3
MAY_HOLD = {"Rain": ["thunderstorm"], "Rooster": ["hen"], "Dog bark": ["dog_bark", "children_playing"]}
FALSE_SHARE = 0.003  # of the clips of other sounds, for each of ESC-10's labels
MUSIC_SHARE = 0.9
MARGIN = 1.25  # over the highest score in room noise
MUSIC = "ambient4 combat1 combat2 combat3 dvaered1 dvaered2 eureka sirius2 terminal".split()


def peaks(graph, recordings):
    """`[recordings, labels]`: the highest threshold at which each would raise an event."""
    held = graph.pipeline.nodes["events"].instance.min_duration
    windows = (np.lib.stride_tricks.sliding_window_view(own, held, 0) for own in frames(graph, recordings))
    return np.stack([own.min(2).max(0) for own in windows])


def strangers(data):
    """Clips of other sounds that were neither distilled on nor tested on, in every condition, and their kinds."""
    with (data / "esc50" / "metadata.csv").open() as file:
        rows = list(csv.DictReader(file))
    unheard = {data / "esc50" / row["file_name"] for row in rows if row["licence"] not in FREE and row["fold"] != "5"}
    clips = [clip for clip in ag.read_dataset(data / "esc50") if clip.path in unheard and clip.labels[0] not in ESC10]
    shared = {row["source"] for row in rows}
    clips += [clip for clip in ag.read_dataset(data / "urbansound8k-part") if clip.source in shared]
    audio, kinds = read(clips), [clip.labels[0] for clip in clips]
    return [each for name in CONDITIONS for each in under(name, audio)], np.tile(kinds, len(CONDITIONS))


def thresholds(graph, data, debian):
    labels, (audio, kinds), music = graph.scores.labels, strangers(data), naev_music(debian, MUSIC)
    on, false = np.full(len(labels), USUAL), peaks(graph, audio)
    in_music = peaks(graph, [part for track in music for part in np.array_split(track, len(track) // (10 * RATE))])
    for label in ESC10.values():
        fair, index = ~np.isin(kinds, MAY_HOLD.get(label, [])), labels.index(label)
        on[index] = max(LEAST_OF_TEN, np.quantile(false[fair, index], 1 - FALSE_SHARE))
    for index in map(labels.index, ELEVEN):
        on[index] = max(on[index], np.quantile(in_music[:, index], 0.99))
    heard = np.concatenate([own for name in ("clean", "8 kHz") for own in frames(graph, under(name, music))])
    on[labels.index("Music")] = min(USUAL, np.quantile(heard[:, labels.index("Music")], 1 - MUSIC_SHARE))
    on = np.maximum(on, MARGIN * peaks(graph, room_noise(240, 10, seed=0)).max(0)).clip(LOWEST, HIGHEST)
    reported = graph.pipeline.nodes["events"].instance.output.labels
    own = {label: round(float(value), 2) for label, value in zip(labels, on, strict=True) if label in reported}
    return {"*": USUAL} | {label: value for label, value in own.items() if value != USUAL}
