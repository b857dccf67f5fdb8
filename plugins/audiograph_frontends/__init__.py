"""From audio to features, and what is done to features before an encoder."""

import audiograph as ag
from audiograph_frontends.joins import Add, Concat, Pool, Repeat
from audiograph_frontends.normalize import BatchNorm, Normalize
from audiograph_frontends.spectrum import LogMel, Mel, Mfcc, Stft


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {
        "add": Add,
        "batch_norm": BatchNorm,
        "concat": Concat,
        "log_mel": LogMel,
        "mel": Mel,
        "mfcc": Mfcc,
        "normalize": Normalize,
        "pool": Pool,
        "repeat": Repeat,
        "stft": Stft,
    }
