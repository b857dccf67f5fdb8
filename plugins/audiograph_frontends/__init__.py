"""From audio to features, and what is done to features before an encoder."""

import audiograph as ag


@ag.hookimpl
def audiograph_nodes() -> dict[str, str]:
    return {
        "add": "audiograph_frontends.joins:Add",
        "batch_norm": "audiograph_frontends.normalize:BatchNorm",
        "concat": "audiograph_frontends.joins:Concat",
        "deltas": "audiograph_frontends.deltas:Deltas",
        "gabor": "audiograph_frontends.gabor:Gabor",
        "log": "audiograph_frontends.compression:Log",
        "log_mel": "audiograph_frontends.spectrum:LogMel",
        "mel": "audiograph_frontends.spectrum:Mel",
        "mfcc": "audiograph_frontends.spectrum:Mfcc",
        "normalize": "audiograph_frontends.normalize:Normalize",
        "pcen": "audiograph_frontends.compression:Pcen",
        "pool": "audiograph_frontends.joins:Pool",
        "repeat": "audiograph_frontends.joins:Repeat",
        "scattering": "audiograph_frontends.scattering:Scattering",
        "stft": "audiograph_frontends.spectrum:Stft",
    }
