"""The baselines: what a user would write without audiograph. `python plain.py run|extract INPUT OUT`"""

import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
import torchaudio
from torch import nn


def log_mel():
    transform = torchaudio.transforms.MelSpectrogram(16000, 512, 400, 160, n_mels=64)
    return lambda audio: torch.log(transform(audio) + 1e-6)


def convolution(before, after, *pool):
    layers = nn.ZeroPad2d((2, 0, 1, 1)), nn.Conv2d(before, after, 3, bias=False), *pool, nn.BatchNorm2d(after)
    return nn.Sequential(*layers)


class Network(nn.Module):
    """The layers of `classify`."""

    def __init__(self, classes=11):
        super().__init__()
        self.log_mel, self.norm = log_mel(), nn.BatchNorm1d(128)
        sizes = (2, 24, (2, 2)), (24, 48, (2, 2)), (48, 96, (2, 1)), (96, 128, (2, 1))
        self.layers = nn.ModuleList(convolution(before, after, nn.MaxPool2d(pool)) for before, after, pool in sizes)
        self.residuals = nn.ModuleList([None, None, convolution(96, 96), convolution(128, 128)])
        block = nn.TransformerEncoderLayer(160, 4, 320, 0.0, "gelu", batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(block, 2, nn.LayerNorm(160), enable_nested_tensor=False)
        self.embed, self.head = nn.Linear(512, 160), nn.Linear(160, classes)

    def forward(self, audio):
        bands = self.log_mel(audio)
        means = nn.functional.avg_pool1d(nn.functional.pad(bands, (31, 0)), 32, 1)
        picture = self.norm(torch.cat([bands, bands - means], 1)).unflatten(1, (2, 64))
        for layer, residual in zip(self.layers, self.residuals, strict=True):
            picture = layer(picture).relu()
            picture = (picture + residual(picture)).relu() if residual else picture
        tokens = self.embed(picture.flatten(1, 2).transpose(1, 2))
        age = torch.arange(tokens.shape[1])[:, None] - torch.arange(tokens.shape[1])
        bias = torch.where((age >= 0) & (age < 50), -(4.0 ** -torch.arange(1, 5))[:, None, None] * age, -1e9)
        return self.head(self.encoder(tokens, bias.to(tokens).repeat(len(audio), 1, 1)))


def run(path, yamnet, out):
    """YAMNet, at its usual hop."""
    import librosa
    from ai_edge_litert.interpreter import Interpreter

    audio, model, scores = librosa.load(path, sr=16000)[0], Interpreter(str(yamnet)), []
    model.allocate_tensors()
    (given,), (made,) = model.get_input_details(), model.get_output_details()
    for start in range(0, len(audio) - 15600, 7680):
        model.set_tensor(given["index"], audio[start : start + 15600])
        model.invoke()
        scores.append(model.get_tensor(made["index"])[0])
    np.save(out, np.diff(np.array(scores) > 0.5, axis=0).nonzero())


def extract(folder, out):
    transform = log_mel()
    out.mkdir()
    for path in sorted(folder.rglob("*.wav")):
        audio, rate = soundfile.read(path, dtype="float32")
        np.save(out / path.stem, transform(torch.from_numpy(soxr.resample(audio, rate, 16000))).numpy())


class Crops(torch.utils.data.Dataset):
    """Decoded clips in memory, with a change of speed, a second clip and a gain, crop by crop."""

    def __init__(self, clips):
        self.clips = clips

    def __len__(self):
        return 10**6

    def crop(self, random):
        audio, label = self.clips[random.integers(len(self.clips))]
        times = random.integers(max(1, len(audio) - 32000)) + np.arange(32000) * random.uniform(0.8, 1.25)
        return np.interp(times, np.arange(len(audio)), audio, right=0), np.eye(10)[label]

    def __getitem__(self, index):
        random = np.random.default_rng(index)
        (first, one), (second, other), share = self.crop(random), self.crop(random), random.random()
        audio = (first / (first.std() + 1e-6) * share + second / (second.std() + 1e-6) * (1 - share)) * first.std()
        return np.float32(audio * 10 ** random.uniform(-0.5, 0.5)), np.float32(one * share + other * (1 - share))


def train(folder, steps, device):
    paths = sorted(folder.rglob("*.wav"))
    clips = [
        (soxr.resample(*soundfile.read(path, dtype="float32"), 16000), int(path.parent.name[-1])) for path in paths
    ]
    network = Network(10).to(device.name)
    optimiser = torch.optim.AdamW(network.parameters(), 2e-3)
    loader = torch.utils.data.DataLoader(Crops(clips), 32, num_workers=max(1, torch.get_num_threads() - 1))
    for _, (audio, targets) in zip(range(int(steps.name)), loader, strict=False):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(audio.to(device.name)).mean(1), targets.to(device.name)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()


if __name__ == "__main__":
    {"run": run, "extract": extract, "train": train}[sys.argv[1]](*map(Path, sys.argv[2:]))
