"""Makes the audio that `detect` is distilled on: python experiments/detect_data.py DATA DEBIAN OUT

DEBIAN is a folder into which the packages in docs/detect.md were unpacked. OUT gets the folder `unlabelled` and the
dataset `labelled`. Fold 5 of ESC-50 and of ESC-10 stays out, to be reported on.
"""

import csv
import gzip
import io
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import soxr
from decoys import RATE, decoy
from detect_trials import FREE
from detect_voices import midi_music, phrase, read_aloud

import audiograph as ag

DECOYS, SONGS, PHRASES, SECONDS_A_TRACK = 360, 90, 240, 36
KENTA_CHO = "a7xpg gunroar mu-cade noiz2sa parsec47 rrootage titanion torus-trooper tumiki-fighters".split()
# Naev's other tracks are under copyleft licences.
NAEV = "ambient1 ambient3 ambiphonic automat battlesomething1 collective1 empire1 empire2 flf_battle1 intrigue".split()
NAEV += "intro nebu_battle1 sirius1 tension upbeat void_sensor zalek1".split()


def read(path):
    return ag.read_audio(path, RATE)


def strung(clips, random):
    """One recording, in which each clip follows the last after a short pause, without its own digital silence."""
    parts = []
    for index in random.permutation(len(clips)):
        heard = np.flatnonzero(np.abs(clips[index]) > 3e-3 * np.abs(clips[index]).max())
        if len(heard):
            parts += [clips[index][heard[0] : heard[-1] + 1], np.zeros(int(RATE * random.exponential(0.2)))]
    return np.concatenate(parts)


def esc50(data):
    """Only the audio of the clips under CC0 or CC BY. ESC-10's come with their labels instead."""
    esc10 = {clip.source for clip in ag.read_dataset(data / "esc10")}
    with (data / "esc50" / "metadata.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["licence"] in FREE and row["fold"] != "5"]
    return [read(data / "esc50" / row["file_name"]) for row in rows if row["source"] not in esc10]


def game_tracks(debian):
    games = debian / "usr/share/games"
    paths = [path for game in KENTA_CHO for path in sorted((games / game).rglob("*.ogg"))[:2]]
    paths += sorted((games / "openclonk/Music.ocg").glob("*.ogg"))
    return paths + [debian / f"usr/share/naev/dat/snd/music/{name}.ogg" for name in NAEV]


def game_music(debian):
    parts = [part for path in game_tracks(debian) for part in np.array_split(read(path), 4)[1:]]
    return [part[: SECONDS_A_TRACK * RATE // 3] for part in parts]


def effects(debian):
    clips = [read(path) for path in sorted((debian / "usr/share/sonic-pi/samples").glob("*.flac"))]
    # OpenClonk's archive is gzip with another magic number, and holds its files end to end.
    archive = gzip.decompress(b"\x1f\x8b" + (debian / "usr/share/games/openclonk/Sound.ocg").read_bytes()[2:])
    for content in re.split(rb"(?s)(?=OggS\x00\x02|RIFF....WAVE)", archive)[1:]:
        audio, rate = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)
        clips.append(soxr.resample(audio.mean(1), rate, RATE))
    return [clip[: 15 * RATE] for clip in clips]


def main(data, debian, out):
    random = np.random.default_rng(0)
    (out / "unlabelled").mkdir(parents=True)
    (out / "labelled").mkdir()
    speakers = defaultdict(list)
    for clip in ag.read_dataset(data / "speech-commands-mini"):
        if clip.split != "test":
            speakers[clip.source].append(clip.path)
    talkers = [words for _, words in sorted(speakers.items()) if len(words) >= 4][:PHRASES]
    phrases = [phrase(words, random) for words in talkers]
    sentences = read_aloud()

    rows, real = [], defaultdict(list, Speech=phrases[::2] + sentences[::2])
    for number, audio in enumerate(real["Speech"]):
        soundfile.write(out / "labelled" / f"speech-{number}.flac", audio, RATE)
        rows.append([f"speech-{number}.flac", "Speech"])
    for clip in ag.read_dataset(data / "esc10"):
        if clip.fold != 5:
            rows.append([clip.path.resolve(), clip.labels[0]])
            real[clip.labels[0]].append(read(clip.path))
    with (out / "labelled" / "metadata.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["file_name", "label"], *rows])

    kinds = {
        "esc50": esc50(data),
        "speech": phrases[1::2] + sentences[1::2],
        "music": game_music(debian),
        "midi": [midi_music(debian / "usr/share/sounds/sf2/FluidR3_GM.sf2", SONGS, random)],
        "effects": effects(debian),
        "decoys": [decoy(real, random) for _ in range(DECOYS)],
    }
    for name, clips in kinds.items():
        audio = strung(clips, random)
        soundfile.write(out / "unlabelled" / f"{name}.flac", audio.clip(-1, 1), RATE)
        print(f"{name}: {len(clips)} clips, {len(audio) / RATE / 60:.0f} min")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
