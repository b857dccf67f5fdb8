import pytest

import audiograph as ag
from audiograph.core.registry import installed
from audiograph.testing import check_node, check_pipeline

SMALL = {"width": 16, "blocks": 1, "context": "120ms"}
# Each is checked with its compiled step.
OPTIONS = {
    "anomaly": {"window": "100ms", "hop": "30ms"},
    "regressor": {"column": ["a", "b"], "period": 360},
    "conv_stem": {"channels": [4, 4], "band_strides": [3], "pooling": "max", "residuals": [1], "contrast": "50ms"},
    "cqt": {"bands": 20, "f_min": 500},
    "filter": {"cutoff": 100},
    "resample": {"sample_rate": 6000},
    "level": {"window": "40ms", "hop": "20ms"},
    "denoise": {"memory": "200ms"},
    "sinc": {"bands": 8},
    "gabor": {"bands": 12, "compression": "pcen"},
    "gru": {"width": 8},
    "resnet": {"blocks": 2, "width": 8, "dilations": [1, 3], "shortcut": "gaussian"},
    "scattering": {"j": 7, "q": 2, "learnable": True},
    "separable_stem": {"opening": 4, "channels": [6, 8], "ranks": [0, 3], "silence": -5, "average": True},
    "sknet": {"blocks": 1, "width": 8},
    "transformer": SMALL,
    "change_gate": {"hold": "50ms"},
    "gate": {"threshold": 1.0, "lead": "30ms", "hold": "20ms"},
    "model": {"from": "detect", "output": "stem"},
}
NEED_FILES = {"pretrained", "onnx_model", "tflite_model"}  # checked in test_pretrained.py and test_model_files.py
NODES = [n for n, found in installed().offers("node").items() if issubclass(found[0].value, ag.Node)]


@pytest.mark.parametrize("name", sorted({*NODES} - NEED_FILES))
def test_node(name):
    check_node(name, OPTIONS.get(name))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("classifier", {"pooling": "max", "activation": "softmax"}),
        ("classifier", {"pooling": "attention"}),
        ("conv_stem", {"channels": [4, 4], "time_strides": [2, 3]}),
        ("gabor", {"hop": "101 samples", "spacing": "erb", "learnable": False}),
        ("log_mel", {"window": "5ms", "hop": "20ms", "bands": 8, "magnitude": True}),
        ("log_mel", {"centred": False, "triangles": "kaldi"}),
        ("level", {"window": "125ms", "hop": "10ms", "averaging": "exponential", "weighting": "Z"}),
        ("resample", {"sample_rate": 44100}),
        ("regressor", {"pooling": "attention"}),
        ("scattering", {"order": 1}),
        ("separable_stem", {"opening": 0, "channels": [4, 4], "time_strides": [3, 1], "band_strides": [3, 1]}),
        ("transformer", SMALL | {"context": "1 frame", "feed_forward": 0}),
        ("transformer", SMALL | {"mode": "whole"}),
        ("transformer", SMALL | {"mode": "window", "hop": "30ms"}),
        ("transformer", SMALL | {"mode": "window", "positions": "learned"}),
        ("transformer", SMALL | {"mode": "window", "positions": "sinusoidal", "hop": "200ms"}),
    ],
)
def test_variant(name, options):
    check_node(name, options, compiled=False)


@pytest.mark.parametrize("mode", ["cached", "window"])
def test_selector_steering_an_encoder_at_another_rate(mode):
    nodes = {
        "audio": {"type": "file"},
        "frontend": {"type": "log_mel", "bands": 8},
        "context": {"type": "threshold_context", "lengths": ["40ms", "200ms"], "hop": "30ms", "thresholds": [2.2]},
        "stem": {"type": "pool", "input": "frontend"},
        "encoder": {"type": "transformer", "input": {"frames": "stem", "context": "context"}, "mode": mode, **SMALL},
        "scores": {"type": "classifier", "input": ["encoder", "context"]},
    }
    check_pipeline({"nodes": nodes})
