"""Each label's `on` threshold, chosen on audio that the card does not report on."""

import numpy as np
from detect_trials import ESC10, RATE, frames, naev_music, read, room_noise, under

import audiograph as ag

USUAL, LOWEST, HIGHEST = 0.4, 0.15, 0.9
FALSE_SHARE = 0.002  # of the clips of other sounds, for each of ESC-10's labels
MUSIC_SHARE = 0.9
MARGIN = 1.25  # over the highest score in room noise
MUSIC = "ambient4 combat1 combat2 combat3 dvaered1 dvaered2 eureka sirius2 terminal".split()


def peaks(graph, recordings):
    """`[recordings, labels]`: the highest threshold at which each would raise an event."""
    held = graph.pipeline.parts["events"].instance.min_duration
    windows = (np.lib.stride_tricks.sliding_window_view(own, held, 0) for own in frames(graph, recordings))
    return np.stack([own.min(2).max(0) for own in windows])


def thresholds(graph, data, debian):
    labels = graph.scores.labels
    on = np.full(len(labels), USUAL)
    others = [clip for clip in ag.read_dataset(data / "esc50") if clip.fold != 5 and clip.labels[0] not in ESC10]
    false, kinds = peaks(graph, read(others)), np.array([clip.labels[0] for clip in others])
    music = naev_music(debian, MUSIC)
    in_music = peaks(graph, [part for track in music for part in np.array_split(track, len(track) // (10 * RATE))])
    for label in ESC10.values():
        index = labels.index(label)
        # It rains in thunderstorms, and hens live with roosters.
        fair = ~np.isin(kinds, {"Rain": ["thunderstorm"], "Rooster": ["hen"]}.get(label, []))
        on[index] = max(np.quantile(false[fair, index], 1 - FALSE_SHARE), np.quantile(in_music[:, index], 0.99))
    heard = np.concatenate([own for name in ("clean", "8 kHz") for own in frames(graph, under(name, music))])
    on[labels.index("Music")] = min(USUAL, np.quantile(heard[:, labels.index("Music")], 1 - MUSIC_SHARE))
    on = np.maximum(on, MARGIN * peaks(graph, room_noise(240, 10, seed=0)).max(0)).clip(LOWEST, HIGHEST)
    reported = graph.pipeline.parts["events"].instance.output.labels
    own = {label: round(float(value), 2) for label, value in zip(labels, on, strict=True) if label in reported}
    return {"*": USUAL} | {label: value for label, value in own.items() if value != USUAL}
