"""From audio to features, and what is done to features before an encoder."""

import audiograph as ag


@ag.hookimpl
def audiograph_nodes() -> dict[str, str]:
    return {
        "add": "audiograph_frontends.joins:Add",
        "batch_norm": "audiograph_frontends.normalize:BatchNorm",
        "channel": "audiograph_frontends.channels:Channel",
        "concat": "audiograph_frontends.joins:Concat",
        "cqt": "audiograph_frontends.cqt:Cqt",
        "deltas": "audiograph_frontends.deltas:Deltas",
        "denoise": "audiograph_frontends.denoise:Denoise",
        "filter": "audiograph_frontends.filters:Filter",
        "gabor": "audiograph_frontends.gabor:Gabor",
        "gcc_phat": "audiograph_frontends.channels:GccPhat",
        "kaldi_fbank": "audiograph_frontends.kaldi:KaldiFbank",
        "level": "audiograph_frontends.level:Level",
        "log": "audiograph_frontends.compression:Log",
        "log_mel": "audiograph_frontends.spectrum:LogMel",
        "mel": "audiograph_frontends.spectrum:Mel",
        "mfcc": "audiograph_frontends.spectrum:Mfcc",
        "normalize": "audiograph_frontends.normalize:Normalize",
        "pcen": "audiograph_frontends.compression:Pcen",
        "pool": "audiograph_frontends.joins:Pool",
        "repeat": "audiograph_frontends.joins:Repeat",
        "resample": "audiograph_frontends.resample:Resample",
        "scattering": "audiograph_frontends.scattering:Scattering",
        "sinc": "audiograph_frontends.sinc:Sinc",
        "stft": "audiograph_frontends.spectrum:Stft",
    }
