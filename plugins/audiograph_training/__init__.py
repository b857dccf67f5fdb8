"""Losses, objectives and augmentations."""

import audiograph as ag


@ag.hookimpl
def audiograph_nodes() -> dict[str, str]:
    return {"masking": "audiograph_training.masking:Masking"}


@ag.hookimpl
def audiograph_augmentations() -> dict[str, str]:
    return {
        "codec": "audiograph_training.channels:Codec",
        "equalise": "audiograph_training.channels:Equalise",
        "gain": "audiograph_training.augmentations:Gain",
        "low_pass": "audiograph_training.channels:LowPass",
        "mix": "audiograph_training.augmentations:Mix",
        "noise": "audiograph_training.noise:Noise",
        "reverb": "audiograph_training.channels:Reverb",
        "shift": "audiograph_training.augmentations:Shift",
        "speed": "audiograph_training.augmentations:Speed",
    }


@ag.hookimpl
def audiograph_losses() -> dict[str, str]:
    return {
        "absolute": "audiograph_training.losses:Absolute",
        "binary": "audiograph_training.losses:Binary",
        "cross_entropy": "audiograph_training.losses:CrossEntropy",
        "focal": "audiograph_training.losses:Focal",
        "huber": "audiograph_training.losses:Huber",
        "squared": "audiograph_training.losses:Squared",
    }


@ag.hookimpl
def audiograph_objectives() -> dict[str, str]:
    return {
        "clip": "audiograph_training.objectives:ClipObjective",
        "frames": "audiograph_training.objectives:FramesObjective",
        "numbers": "audiograph_training.objectives:NumbersObjective",
        "prefix_pairs": "audiograph_training.prefixes:PrefixPairs",
    }
