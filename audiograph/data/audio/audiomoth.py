"""AudioMoth's triggered recordings, T.WAV, in which a block of 512 bytes stands for each quiet stretch."""

from collections.abc import Iterable

import numpy as np

from audiograph.core.errors import InputError
from audiograph.data.audio.timeline import Chunk, Chunks, silence

_BLOCK, _BITS = 256, 32  # samples
_STEP = 2**-15
_MOST_BLOCKS = 2**32 // 512  # the recorder stops where the expanded WAV would be full


def is_audiomoth(head: bytes, name: str) -> bool:
    return head.startswith(b"RIFF") and (b"AudioMoth" in head or name.endswith("T.WAV"))


def expanded(chunks: Iterable[Chunk], data_start: int, name: str) -> Chunks:
    """Such a block is aligned in the file. It counts silent blocks in 32 samples of +1 and -1, and then has zeros."""
    unaligned, total = -(data_start // 2) % _BLOCK, 0
    held, rate = np.zeros((0, 1), np.float32), 0
    for chunk, rate in chunks:
        if chunk.shape[1] > 1:
            yield chunk, rate
            continue
        samples = np.concatenate([held, chunk])
        first = min(unaligned, len(samples))
        end = len(samples) - (len(samples) - first) % _BLOCK
        blocks, done = samples[first:end].reshape(-1, _BLOCK), 0
        for index in np.flatnonzero((np.abs(blocks[:, 0]) == _STEP) & (blocks[:, _BITS] == 0)):
            bits, rest = blocks[index, :_BITS], blocks[index, _BITS:]
            if (np.abs(bits) == _STEP).all() and not rest.any() and (count := int((bits > 0) @ 2 ** np.arange(_BITS))):
                if (total := total + count) > _MOST_BLOCKS:
                    raise InputError(f"{name}: it is damaged: it claims more silence than an AudioMoth records.")
                yield samples[done : first + index * _BLOCK], rate
                yield from silence(count * _BLOCK, 1, rate)
                done = first + (int(index) + 1) * _BLOCK
        yield samples[done:end], rate
        held, unaligned = samples[end:], unaligned - first
    if len(held):
        yield held, rate
