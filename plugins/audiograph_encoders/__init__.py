"""From features to embeddings and class scores."""

import audiograph as ag
from audiograph_encoders.classifier import Classifier
from audiograph_encoders.conv_stem import ConvStem
from audiograph_encoders.gru import Gru
from audiograph_encoders.linear import Linear
from audiograph_encoders.onnx_model import OnnxModel
from audiograph_encoders.pretrained import Pretrained
from audiograph_encoders.resnet import ResNet, SkNet
from audiograph_encoders.separable import SeparableStem
from audiograph_encoders.tflite_model import TfliteModel
from audiograph_encoders.transformer import Transformer
from audiograph_encoders.weighting import BandGate


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {
        "band_gate": BandGate,
        "classifier": Classifier,
        "conv_stem": ConvStem,
        "gru": Gru,
        "linear": Linear,
        "onnx_model": OnnxModel,
        "pretrained": Pretrained,
        "resnet": ResNet,
        "separable_stem": SeparableStem,
        "sknet": SkNet,
        "tflite_model": TfliteModel,
        "transformer": Transformer,
    }
