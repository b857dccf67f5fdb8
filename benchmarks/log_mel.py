"""64 log-mel bands, 25 ms windows every 10 ms, with each library's default threads."""

import audioflux
import librosa
import numpy as np
import torch
import torchaudio
from nnAudio.features import MelSpectrogram

import audiograph as ag
import inputs
from timing import RATE, race, row


def rows():
    graph = ag.load("features")
    sizes = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 64}
    torch_mel = torchaudio.transforms.MelSpectrogram(RATE, pad_mode="constant", **sizes)
    matrix_mel = MelSpectrogram(RATE, verbose=False, **sizes)
    flux = audioflux.BFT(
        num=64,
        radix2_exp=9,
        samplate=RATE,
        slide_length=160,
        scale_type=audioflux.type.SpectralFilterBankScaleType.MEL,
        data_type=audioflux.type.SpectralDataType.POWER,
    )
    cases = [
        ("one 4 s clip", 1, 4, "1.2x", "2x"),
        ("64 clips", 64, 4, "1.4x", "2x"),
        ("10 minutes", 1, 600, "1.8x", "3x"),
    ]
    for name, clips, seconds, must, aim in cases:
        array = inputs.city(clips * seconds * RATE).reshape(clips, -1)
        tensor = torch.from_numpy(array)
        contestants = {
            "audiograph": lambda x=tensor: graph(x)["frontend"].values,
            "librosa": lambda x=array: np.log(librosa.feature.melspectrogram(y=x, sr=RATE, **sizes) + 1e-6),
            "torchaudio": lambda x=tensor: torch.log(torch_mel(x) + 1e-6),
            "nnAudio": lambda x=tensor: torch.log(matrix_mel(x) + 1e-6),
            "audioFlux": lambda x=array: np.log(flux.bft(x, result_type=1) + 1e-6),
        }
        with torch.no_grad():
            times = race(contestants, rounds=5)
        yield row(f"log-mel, {name}", times, must, aim)
