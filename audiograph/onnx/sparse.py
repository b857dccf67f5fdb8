"""Large products whose input is nearly all zeros, as a classifier's is after a ReLU.

A live step's time goes to reading weights. These products read only the rows that meet a value other than zero.
"""

import math
from typing import Any

import numpy as np

from audiograph.onnx.probe import values_in

_LEAST_WEIGHTS = 2**18  # fewer would not pay for the added operations
_MOST_USED = 0.25  # of the rows, on noise


def skip_zeros(model: Any, block: tuple[int, ...]) -> None:
    """`block` is the shape of one block of samples. The results stay the same for any input, up to rounding."""
    from onnx import helper

    graph = model.graph
    large = {each.name for each in graph.initializer if len(each.dims) == 2 and math.prod(each.dims) >= _LEAST_WEIGHTS}
    products = {n: node for n, node in enumerate(graph.node) if node.op_type == "MatMul" and node.input[1] in large}
    if not products:
        return
    noise = [np.random.default_rng(0).normal(0, level, (8, *block)) for level in (1e-3, 1e-2, 1e-1)]
    heard = values_in(model, {node.input[0] for node in products.values()}, np.array(noise, np.float32))
    for index, node in reversed(products.items()):
        (values, weights), (result,) = node.input, node.output
        across = tuple(range(heard[values].ndim - 1))
        if heard[values].any(across).mean() > _MOST_USED:
            continue
        axes, first, sums, found, used, left, right = (f"{result}_sparse{n}" for n in range(7))
        nodes = [
            helper.make_node("Constant", [], [axes], value_ints=across),
            helper.make_node("Constant", [], [first], value_ints=[0]),
            helper.make_node("ReduceL1", [values, axes], [sums], keepdims=0),
            helper.make_node("NonZero", [sums], [found]),
            helper.make_node("Squeeze", [found, first], [used]),
            helper.make_node("Gather", [values, used], [left], axis=-1),
            helper.make_node("Gather", [weights, used], [right]),
        ]
        node.input[:] = left, right
        for offset, each in enumerate(nodes):
            graph.node.insert(index + offset, each)
