"""Sounds that are none of `detect`'s classes: generated ones, and real clips changed past recognition.

Generated sound alone would teach a model only to reject what is synthetic, so most decoys hold real audio.
"""

import numpy as np
from scipy import signal

RATE = 16000
SAMPLES = 3 * RATE
TIME = np.arange(SAMPLES) / RATE
HERTZ = np.fft.rfftfreq(SAMPLES, 1 / RATE)
VOICES = ["Baby cry", "Dog bark", "Person sneeze", "Rooster", "Speech"]
TEXTURES = ["Chainsaw", "Fire crackling", "Helicopter", "Rain", "Sea waves"]


def unit(audio):
    return audio / max(audio.std(), 1e-9)


class Maker:
    """`real` holds clips by label."""

    def __init__(self, real, random):
        self.real, self.random = real, random

    def between(self, low, high, size=None):
        return np.exp(self.random.uniform(np.log(low), np.log(high), size))

    def chance(self, share):
        return self.random.random() < share

    def wander(self, hertz):
        """A smooth random curve of about unit size."""
        knots = self.random.normal(size=int(3 * hertz) + 4)
        return np.interp(TIME * hertz * 8, np.arange(8 * len(knots)), signal.resample(knots, 8 * len(knots)))

    def clip(self, labels, speed=1.0):
        clips = self.real[self.random.choice(labels)]
        audio = np.trim_zeros(clips[self.random.integers(len(clips))])
        audio = signal.resample_poly(audio, 20, round(20 * speed))
        return unit(np.resize(np.roll(audio, self.random.integers(SAMPLES) - np.abs(audio).argmax()), SAMPLES))

    def resonant(self, audio, least=8):
        """Through a tilt and a few peaks, of at least `least` dB."""
        octave = np.log2(HERTZ + 30)
        decibels = self.random.uniform(-6, 3) * octave
        for centre in np.log2(self.between(100, 7000, self.random.integers(1, 7))):
            decibels += self.random.uniform(least, 30) / (1 + ((octave - centre) / self.between(0.02, 0.6)) ** 2)
        return unit(np.fft.irfft(np.fft.rfft(audio) * 10 ** ((decibels - decibels.max()) / 20)))

    def noise(self):
        return self.resonant(self.clip(["Rain", "Sea waves"]) if self.chance(0.5) else self.random.normal(size=SAMPLES))

    def bursts(self):
        period = self.between(0.12, 2.5)
        turns = TIME / period + self.random.random() + self.random.uniform(0, 0.3) * self.wander(0.7 / period)
        place = np.minimum(turns % 1 / self.random.uniform(0.25, 1), 1) ** self.between(0.25, 1.5)
        return np.abs(np.sin(np.pi * place)) ** self.between(0.2, 2) * np.exp(0.4 * self.wander(1 / period))

    def strikes(self, low=0.7, high=40):
        """Impulses, at a steady or a random pace."""
        gaps = self.random.gamma(shape := self.between(1, 100), 1 / shape / self.between(low, high), 3 * high + 9)
        times = (RATE * (np.cumsum(gaps) - gaps[0] + self.random.uniform(0, 0.5))).astype(int)
        times = times[times < SAMPLES]
        return np.bincount(times, np.exp(self.random.normal(0, 0.5, len(times))), SAMPLES)

    def harmonic(self, pitch, roughness):
        phase = 2 * np.pi * np.cumsum(pitch * np.exp(roughness * self.wander(self.between(20, 300)))) / RATE
        fall, odd = self.between(0.4, 3), self.chance(0.2)
        orders = range(1, min(60, int(RATE / 2 / pitch.min())) + 1, 1 + odd)
        return unit(sum((np.sin(n * phase) * (n * pitch < RATE / 2) / n**fall for n in orders), np.zeros(SAMPLES)))

    def call(self):
        """Animals, birds, insects and creaks."""
        shape = self.bursts() if self.chance(0.75) else np.exp(0.4 * self.wander(2))
        bend = self.random.normal(0, 0.2) * shape + self.between(0.01, 0.25) * self.wander(self.between(0.7, 20))
        voice = self.harmonic(self.between(70, 5000) * np.exp(bend), self.between(0.002, 0.08))
        return self.resonant(voice + self.between(0.005, 0.5) * self.noise(), 0) * shape

    def alarm(self):
        """Sirens, beeps and horns."""
        sweep = signal.sawtooth(2 * np.pi * (TIME * self.between(0.12, 7) + self.random.random()), self.random.random())
        sweep = np.sign(sweep) if self.chance(0.2) else sweep
        pitch = self.between(250, 4000) * np.exp(self.chance(0.6) * self.between(0.1, 0.5) * sweep)
        chord = [1, *self.random.uniform(1.1, 1.5, self.random.integers(2))]
        tone = self.resonant(sum(self.harmonic(pitch * ratio, 0.002) for ratio in chord), 0)
        return tone * (self.bursts() > 0.3 if self.chance(0.5) else 1)

    def ringing(self):
        """Bells, glass, knocks and notes."""
        audio = np.zeros(SAMPLES)
        for _ in range(self.random.integers(1, 5)):
            count, decay = self.random.integers(2, 14), self.between(0.015, 1.5)
            ratios = np.arange(1, count + 1) if self.chance(0.4) else self.between(1, 8, count)
            modes = [hertz for hertz in self.between(60, 3000) * ratios if hertz < RATE / 2]
            ring = sum(
                np.sin(2 * np.pi * hertz * TIME) * np.exp(-TIME / decay / self.between(0.3, 1)) for hertz in modes
            )
            ring += self.between(0.05, 3) * self.noise() * np.exp(-TIME / self.between(0.002, 0.03))
            audio += signal.fftconvolve(self.strikes(high=8), ring)[:SAMPLES]
        return audio

    def impacts(self):
        """Steps, claps, keys and bangs."""
        hit = self.noise() * np.exp(-TIME / self.between(0.006, 0.4))
        return signal.fftconvolve(self.strikes(), hit)[:SAMPLES]

    def rubbing(self):
        """Breath, brushes and saws."""
        texture = self.resonant(self.clip(TEXTURES), 0) if self.chance(0.5) else self.noise()
        return texture * (self.bursts() + self.between(0.003, 0.2))

    def bubbles(self):
        audio = np.zeros(SAMPLES)
        pace, centre = self.between(0.3, 15), self.between(400, 3000)
        for hertz in centre * self.between(0.5, 2, 12):
            age = TIME / self.between(0.004, 0.03)
            drop = np.sin(2 * np.pi * hertz * TIME * (1 + 0.05 * np.minimum(age, 8))) * np.exp(-age)
            audio += signal.fftconvolve(self.random.poisson(pace / RATE, SAMPLES), drop[:4000])[:SAMPLES]
        return unit(audio) + self.between(0.02, 1) * self.noise()

    def machine(self):
        """Fans, motors and traffic: shaped noise with a whine."""
        whine = self.harmonic(self.between(25, 1500) * np.exp(self.between(0.001, 0.05) * self.wander(1)), 0.005)
        body = self.noise() + self.between(0.05, 3) * self.resonant(whine, 0)
        return body * np.exp(self.between(0.02, 0.4) * self.wander(self.between(0.5, 12)))

    def wind(self):
        return sum(self.noise() * np.exp(self.random.uniform(0, 1) * self.wander(self.between(0.4, 4))) for _ in "ab")

    def transposed(self):
        speed = self.between(0.25, 0.5) if self.chance(0.5) else self.between(2, 4)
        return self.clip([*VOICES, "Chainsaw", "Clock tick", "Helicopter"], speed)

    def backwards(self):
        return self.clip(["Dog bark", "Person sneeze", "Clock tick", "Rooster"], self.between(0.6, 1.7))[::-1]

    def chopped(self):
        """A voice or an engine, with another sound's rhythm."""
        voice = self.clip(["Baby cry", "Chainsaw", "Rooster", "Speech"], self.between(0.4, 2.5))[::-1]
        shifted = (signal.hilbert(voice) * np.exp(2j * np.pi * self.between(30, 1500) * TIME)).real
        return shifted * self.bursts() if self.chance(0.6) else shifted

    def whispered(self):
        """Noise with a real voice's loudness and a blur of its spectrum."""
        voice = signal.stft(self.clip(VOICES, self.between(0.5, 1.6))[::-1], nperseg=96)[2]
        spectrum = np.abs(voice) * signal.stft(self.noise(), nperseg=96)[2]
        return signal.istft(spectrum, nperseg=96)[1][:SAMPLES]

    def in_a_room(self, audio):
        tail = unit(self.random.normal(size=RATE) * np.exp(-TIME[:RATE] / self.between(0.01, 0.25)))
        return unit(audio) + self.between(0.05, 2) * unit(signal.fftconvolve(audio, tail)[:SAMPLES])


KINDS = {
    Maker.call: 3,
    Maker.alarm: 1.5,
    Maker.ringing: 2,
    Maker.impacts: 3,
    Maker.rubbing: 2,
    Maker.bubbles: 1,
    Maker.machine: 3,
    Maker.wind: 1.5,
    Maker.transposed: 3,
    Maker.backwards: 0.5,
    Maker.chopped: 1.5,
    Maker.whispered: 1,
}


def decoy(real, random):
    """Three seconds of one or two kinds, often in a room and over a faint background."""
    maker, weights = Maker(real, random), np.array([*KINDS.values()])
    kinds = random.choice([*KINDS], 1 + maker.chance(0.3), p=weights / weights.sum())
    audio = sum(unit(kind(maker)) * maker.between(0.2, 1) for kind in kinds)
    audio = unit(maker.in_a_room(audio) if maker.chance(0.6) else audio)
    audio += maker.chance(0.7) * maker.between(0.003, 0.3) * maker.resonant(maker.clip(TEXTURES[2:], 0.5), 0)
    return audio * maker.between(0.08, 0.99) / max(np.abs(audio).max(), 1e-9)
