"""From features to embeddings and class scores."""

import audiograph as ag
from audiograph_encoders.classifier import Classifier
from audiograph_encoders.conv_stem import ConvStem
from audiograph_encoders.linear import Linear
from audiograph_encoders.transformer import Transformer


@ag.hookimpl
def audiograph_nodes() -> dict[str, type]:
    return {"classifier": Classifier, "conv_stem": ConvStem, "linear": Linear, "transformer": Transformer}
