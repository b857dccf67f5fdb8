"""Speech and music that are made for `detect` to learn from."""

import re
import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np
import soxr
from decoys import RATE
from huggingface_hub import hf_hub_download
from piper import PiperVoice

import audiograph as ag

VOICES = ["en/en_US/ljspeech/medium/en_US-ljspeech-medium", "en/en_US/john/medium/en_US-john-medium"]
TEXT = Path("/usr/share/common-licenses/Apache-2.0")  # any prose will do
SENTENCES_A_VOICE, PHRASE_SECONDS, SONG_SECONDS = 24, 4, 6
SCALES = [[0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10], [0, 3, 5, 7, 10]]
DRUM_CHANNEL, TICKS_A_SECOND = 9, 960  # at MIDI's default tempo


def phrase(words, random):
    """One speaker's words, each cut to its sound, with short pauses."""
    parts = []
    while sum(map(len, parts)) < PHRASE_SECONDS * RATE:
        audio = ag.read_audio(words[random.integers(len(words))], RATE)
        loud = np.flatnonzero(np.abs(audio) > 0.08 * np.abs(audio).max())
        before, after = (RATE * random.uniform(0.01, 0.12, 2)).astype(int)
        parts.append(audio[max(0, loud[0] - before) : loud[-1] + after] if len(loud) else audio)
    return np.concatenate(parts)[: PHRASE_SECONDS * RATE]


def read_aloud():
    words, sentences = re.findall(r"[A-Za-z]+,?", TEXT.read_text().lower()), []
    for name in VOICES:
        model, config = (hf_hub_download("rhasspy/piper-voices", name + ending) for ending in (".onnx", ".onnx.json"))
        voice = PiperVoice.load(model, config)
        for _ in range(SENTENCES_A_VOICE):
            text, words = " ".join(words[:16]), words[16:]
            for chunk in voice.synthesize(text):
                sentences.append(0.5 * soxr.resample(chunk.audio_float_array, chunk.sample_rate, RATE))
    return sentences


def song(random):
    """`(seconds, message)` for up to four random instruments over random chords, and often drums."""
    scale, key, beat = SCALES[random.integers(3)], random.integers(12), random.uniform(0.13, 0.35)
    steps = int(SONG_SECONDS / beat)
    roots, drums = random.integers(len(scale), size=steps).repeat(8), random.random() < 0.5

    def note(channel, pitch, step, length):
        velocity = int(random.integers(60, 120))
        yield step * beat, mido.Message("note_on", channel=channel, note=int(pitch), velocity=velocity)
        yield min(step + 0.95 * length, steps) * beat, mido.Message("note_off", channel=channel, note=int(pitch))

    for channel in range(random.integers(1, 5)):
        yield 0, mido.Message("program_change", channel=channel, program=int(random.integers(128)))
        octave, length, degree = random.integers(3, 7), int(random.choice([1, 1, 2, 2, 4, 8])), 0
        chord = [0, 2, 4] if length > 1 and random.random() < 0.5 else [0]
        for step in range(0, steps, length):
            degree = roots[step] if len(chord) > 1 else np.clip(degree + random.integers(-2, 3), -3, 9)
            for above, place in (divmod(degree + third, len(scale)) for third in chord):
                yield from note(channel, 12 * (octave + above) + key + scale[place], step, length)
    for drum in [36, 38, 42, random.integers(35, 82)] * drums:
        pattern = random.random(8) < random.uniform(0.15, 0.7)
        for step in np.flatnonzero(np.resize(pattern, steps)):
            yield from note(DRUM_CHANNEL, drum, step, 1)


def midi_music(soundfont, songs, random):
    timed = [(number * SONG_SECONDS + time, message) for number in range(songs) for time, message in song(random)]
    track, last = mido.MidiTrack(), 0
    for time, message in sorted(timed, key=lambda each: each[0]):
        tick = round(time * TICKS_A_SECOND)
        track.append(message.copy(time=tick - last))
        last = tick
    with tempfile.TemporaryDirectory() as folder:
        midi, wav = Path(folder, "songs.mid"), Path(folder, "songs.wav")
        mido.MidiFile(tracks=[track]).save(midi)
        subprocess.run(["fluidsynth", "-niq", "-g", "0.5", "-r", "32000", "-F", wav, soundfont, midi], check=True)
        return ag.read_audio(wav, RATE)
