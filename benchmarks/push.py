"""A 10 ms push, waveform in, against re-encoding the last 200 frames. One thread."""

import itertools

import torch

import audiograph as ag
from timing import RATE, noise, one_thread, race, row


def rows():
    torch.manual_seed(0)
    block = torch.nn.TransformerEncoderLayer(192, 4, 672, activation="gelu", batch_first=True, norm_first=True)
    encoder = torch.nn.TransformerEncoder(block, 2, enable_nested_tensor=False).eval()
    frames, mask = torch.randn(1, 200, 192), torch.nn.Transformer.generate_square_subsequent_mask(200)
    chunks = itertools.cycle(noise(1000, RATE // 100))
    with ag.load("cached_transformer").stream() as stream, torch.no_grad(), one_thread():
        contestants = {
            "audiograph": lambda: stream.push(next(chunks)),
            "`TransformerEncoder`, causal": lambda: encoder(frames, mask=mask, is_causal=True),
        }
        times = race(contestants)
    yield row("a 10 ms `push` through `cached_transformer`", times, "20x", "50x")
