"""The spectrogram that EfficientAT's models read, as a frontend. Pass this file with `--plugin`."""

import numpy as np
import torch
from torch import Tensor

import audiograph as ag

RATE, WINDOW, HOP, FFT, BANDS, HIGHEST = 32000, 800, 320, 1024, 128, 15000


def kaldi_bands() -> Tensor:
    """`[bins, bands]`: triangles that are straight on the mel scale, with a peak of 1."""
    bins = np.log1p(np.fft.rfftfreq(FFT, 1 / RATE) / 700)
    edges = np.linspace(0, np.log1p(HIGHEST / 700), BANDS + 2)
    triangles = [np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return torch.tensor(np.stack(triangles, 1), dtype=torch.float32)


class EfficientatMel(ag.Windowed):
    """128 scaled log-mel bands of 32 kHz audio, every 10 ms."""

    def __init__(self, config, audio: ag.Spec) -> None:
        if not audio.is_audio or audio.sample_rate != RATE:
            raise ag.OptionError("input", f"it reads audio at {RATE} Hz. Set the source's `sample_rate`.")
        # The pre-emphasis needs one more sample.
        super().__init__(config, audio, size=WINDOW + 1, hop=HOP, left=WINDOW // 2, shape=(BANDS,))
        self.output = self.output.with_(floor=None)
        self.register_buffer("taper", torch.hann_window(WINDOW, periodic=False), persistent=False)
        self.register_buffer("bands", kaldi_bands(), persistent=False)

    def compute(self, samples: Tensor) -> Tensor:
        emphasised = samples[:, 1:] - 0.97 * samples[:, :-1]
        windows = emphasised.unfold(1, WINDOW, HOP)
        power = torch.fft.rfft(windows * self.taper, FFT).abs().square()
        return ((power @ self.bands + 1e-5).log() + 4.5) / 5
