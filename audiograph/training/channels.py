"""Augmenting audio that has several channels."""

import torch

from audiograph.training.batch import Augmentation, Batch


def augmented(augmentation: Augmentation, batch: Batch, generator: torch.Generator) -> Batch:
    """One that was written for mono changes each channel by the same random draws, so that they stay in step."""
    if batch.audio.ndim == 2 or getattr(augmentation, "takes_channels", False):
        return augmentation(batch, generator)
    start, channels = generator.get_state(), []
    for audio in batch.audio.unbind(2):
        generator.set_state(start)
        channels.append(augmentation(batch.with_(audio=audio.contiguous()), generator))
    return channels[0].with_(audio=torch.stack([each.audio for each in channels], 2))
