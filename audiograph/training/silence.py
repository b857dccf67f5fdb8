"""Teaching a softmax to choose no label when there is nothing to hear. Left alone, it would be sure of one."""

import torch

from audiograph.training.batch import Batch

_LEVELS = -130, -55  # dBFS. The lower part lies under every frontend's floor, as digital silence does.


def with_silence(batch: Batch, share: float, generator: torch.Generator) -> Batch:
    """That share of the crops becomes faint noise with no label, whose target is the same score for every label."""
    chance, level = torch.rand(2, len(batch.audio), generator=generator, device=generator.device)
    silent, gain = chance < share, 10 ** ((_LEVELS[0] + level * (_LEVELS[1] - _LEVELS[0])) / 20)
    noise = torch.randn(batch.audio.shape, generator=generator, device=generator.device)
    real = torch.arange(noise.shape[1], device=noise.device) < batch.lengths[:, None]
    noise = noise * (real * gain[:, None]).reshape(*real.shape, *[1] * (noise.ndim - 2))
    audio = torch.where(silent.reshape(-1, *[1] * (noise.ndim - 1)), noise, batch.audio)
    return batch.with_(
        audio=audio, labels=batch.labels * ~silent[:, None], activity=batch.activity * ~silent[:, None, None]
    )
