"""Losses, objectives and augmentations."""

import audiograph as ag
from audiograph_training.augmentations import Gain, Mix, Shift, Speed
from audiograph_training.channels import Codec, Equalise, LowPass, Reverb
from audiograph_training.losses import Binary, CrossEntropy, Focal
from audiograph_training.masking import Masking
from audiograph_training.noise import Noise
from audiograph_training.objectives import ClipObjective, FramesObjective
from audiograph_training.prefixes import PrefixPairs


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {"masking": Masking}


@ag.hookimpl
def audiograph_augmentations() -> dict[str, type]:
    return {
        "codec": Codec,
        "equalise": Equalise,
        "gain": Gain,
        "low_pass": LowPass,
        "mix": Mix,
        "noise": Noise,
        "reverb": Reverb,
        "shift": Shift,
        "speed": Speed,
    }


@ag.hookimpl
def audiograph_losses() -> dict[str, type]:
    return {"binary": Binary, "cross_entropy": CrossEntropy, "focal": Focal}


@ag.hookimpl
def audiograph_objectives() -> dict[str, type]:
    return {"clip": ClipObjective, "frames": FramesObjective, "prefix_pairs": PrefixPairs}
