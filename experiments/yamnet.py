"""YAMNet's network in PyTorch, with the weights of its TensorFlow Lite file."""

import torch
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from torch.nn.functional import conv2d, pad

FRAMES = 96  # of 10 ms, in a window


class Yamnet:
    """`layers` holds the weight, bias and stride of a convolution, and then of 13 depthwise and pointwise pairs."""

    def __init__(self, path):
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        file = Interpreter(str(path), experimental_op_resolver_type=plain)
        file.allocate_tensors()
        tensors = {tensor["index"]: tensor for tensor in file.get_tensor_details()}

        def real(index):
            values = torch.tensor(file.get_tensor(index)).float()
            scales = tensors[index]["quantization_parameters"]
            axis = scales["quantized_dimension"] if values.ndim > 1 else 0
            return (values.movedim(axis, -1) * torch.tensor(scales["scales"])).movedim(-1, axis)

        self.layers = []
        steps = file._get_ops_details()
        for step in (step for step in steps if step["op_name"].endswith("CONV_2D")):
            (given, weight, bias), (made,) = step["inputs"], step["outputs"]
            order = (3, 0, 1, 2) if step["op_name"].startswith("DEPTHWISE") else (0, 3, 1, 2)
            stride = int(tensors[given]["shape"][1] // tensors[made]["shape"][1])
            self.layers.append((real(weight).permute(order), real(bias), stride))
        *_, head = (step for step in steps if step["op_name"] == "FULLY_CONNECTED")
        self.head = [real(index) for index in head["inputs"][1:]]

    def drive(self, layer, picture):
        """What a layer makes of `[windows, channels, frames, bands]`, before its ReLU6."""
        weight, bias, stride = self.layers[layer]
        if weight.shape[2] > 1:
            picture = pad(picture, (2 - stride, 1, 2 - stride, 1))
        return conv2d(picture, weight, bias, stride, groups=picture.shape[1] // weight.shape[1])

    def drives(self, frames):
        """Of every layer, for `[windows, frames, bands]`."""
        picture, found = frames[:, None].contiguous(memory_format=torch.channels_last), []
        for layer in range(len(self.layers)):
            found.append(self.drive(layer, picture))
            picture = found[-1].clamp(0, 6)
        return found
