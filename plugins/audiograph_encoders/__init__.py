"""From features to embeddings and class scores."""

import audiograph as ag


@ag.hookimpl
def audiograph_nodes() -> dict[str, str]:
    return {
        "anomaly": "audiograph_encoders.anomaly:Anomaly",
        "band_gate": "audiograph_encoders.weighting:BandGate",
        "classifier": "audiograph_encoders.classifier:Classifier",
        "conv_stem": "audiograph_encoders.conv_stem:ConvStem",
        "gru": "audiograph_encoders.gru:Gru",
        "linear": "audiograph_encoders.linear:Linear",
        "model": "audiograph_encoders.model:Model",
        "onnx_model": "audiograph_encoders.onnx_model:OnnxModel",
        "pretrained": "audiograph_encoders.pretrained:Pretrained",
        "regressor": "audiograph_encoders.regressor:Regressor",
        "resnet": "audiograph_encoders.resnet:ResNet",
        "separable_stem": "audiograph_encoders.separable:SeparableStem",
        "sknet": "audiograph_encoders.resnet:SkNet",
        "tflite_model": "audiograph_encoders.tflite_model:TfliteModel",
        "transformer": "audiograph_encoders.transformer:Transformer",
    }
