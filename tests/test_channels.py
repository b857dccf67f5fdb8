"""The augmentations that stand for rooms, microphones, lines and codecs."""

import numpy as np
import pytest
import torch
from scipy import signal

import audiograph as ag
from audiograph_training.augmentations import Gain
from audiograph_training.channels import Codec, Equalise, LowPass, Reverb

RATE = 16000
NOISE = np.random.default_rng(0).normal(0, 0.1, (8, 2 * RATE)).astype(np.float32)


def changed(augmentation, audio=NOISE, length=2 * RATE):
    rows = len(audio)
    batch = ag.Batch(
        torch.tensor(audio), torch.full((rows,), length), torch.ones(rows, 1), torch.ones(rows, 100, 1), 320, RATE
    )
    return augmentation(batch, torch.Generator().manual_seed(0)).audio.numpy()


def gain_in_db(audio):
    """By band of 62.5 Hz."""
    return 10 * np.log10(signal.welch(audio, nperseg=256)[1] / signal.welch(NOISE, nperseg=256)[1])


@pytest.mark.parametrize("kind", [Codec, Equalise, Gain, LowPass, Reverb])
def test_chance_silence_and_padding(kind):
    assert np.array_equal(changed(kind(chance=0)), NOISE)
    assert (changed(kind(chance=1)) != NOISE).any(1).all()
    assert not changed(kind(chance=1), 0 * NOISE).any()
    assert not changed(kind(chance=1), NOISE * (np.arange(2 * RATE) < RATE), RATE)[:, RATE:].any()


def test_a_room_decays_as_asked_and_nothing_comes_before_the_sound():
    click = np.zeros_like(NOISE)
    click[:, RATE] = 1
    heard = changed(Reverb(chance=1, low=0.5, high=0.5, farthest=-6, nearest=-6), click)
    assert np.abs(heard[:, :RATE]).max() < 1e-5
    energy = heard[:, RATE:] ** 2
    assert 10 * np.log10(energy[:, 0] / energy[:, 1:].sum(1)) == pytest.approx(-6, abs=0.1)
    left = 10 * np.log10(energy[:, ::-1].cumsum(1)[:, ::-1])  # Schroeder's curve
    assert left[:, RATE // 10] - left[:, RATE * 35 // 100] == pytest.approx(30, abs=4)


def test_a_low_pass_halves_the_level_at_its_corner():
    gain = gain_in_db(changed(LowPass(chance=1, low=4000, high=4000)))
    assert np.abs(gain[:, 2:45]).max() < 0.1 and gain[:, 90:].max() < -40
    assert gain[:, 64] == pytest.approx(-6, abs=2.5)


def test_equalising_stays_within_its_depth():
    assert 2 < np.abs(gain_in_db(changed(Equalise(chance=1, depth=2)))[:, 1:]).max() < 8


def test_a_codec_adds_an_error_that_is_below_the_sound():
    snr = 20 * np.log10(NOISE.std(1) / (changed(Codec(chance=1)) - NOISE).std(1))
    assert snr.min() > 0 and snr.max() < 45
