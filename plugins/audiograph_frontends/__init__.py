"""From audio to features, and what is done to features before an encoder."""

import audiograph as ag
from audiograph_frontends.compression import Log, Pcen
from audiograph_frontends.deltas import Deltas
from audiograph_frontends.gabor import Gabor
from audiograph_frontends.joins import Add, Concat, Pool, Repeat
from audiograph_frontends.normalize import BatchNorm, Normalize
from audiograph_frontends.scattering import Scattering
from audiograph_frontends.spectrum import LogMel, Mel, Mfcc, Stft


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {
        "add": Add,
        "batch_norm": BatchNorm,
        "concat": Concat,
        "deltas": Deltas,
        "gabor": Gabor,
        "log": Log,
        "log_mel": LogMel,
        "mel": Mel,
        "mfcc": Mfcc,
        "normalize": Normalize,
        "pcen": Pcen,
        "pool": Pool,
        "repeat": Repeat,
        "scattering": Scattering,
        "stft": Stft,
    }
