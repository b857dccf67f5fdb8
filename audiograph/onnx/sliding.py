"""A live step that writes into its long memories, such as attention's keys, and does not copy them.

A node joins the new frames to its state, and keeps the end of that as its next state. Here the state comes with room
for the new frames instead, and goes out in the same memory. `streaming/bound.py` then moves it on without a copy.
"""

import copy
from typing import Any

import numpy as np

from audiograph.onnx.probe import values_in

_LEAST_VALUES, _LEAST_STEPS = 2**12, 8  # in a memory that is worth it


def sliding(steady: Any, block: tuple[int, ...]) -> Any | None:
    """The `steady` model for steps of one block, whose shape is `block`. None if it has no long memory."""
    from onnx import helper
    from onnxscript import optimizer

    model = copy.deepcopy(steady)
    graph, random = model.graph, np.random.default_rng(0)
    inputs, outputs = ({port.name: port for port in ports} for ports in (graph.input, graph.output))
    if not (memories := _memories(graph)):
        return None
    given = {name: random.random((1, *_shape(inputs[name])[1:]), np.float32) for name in memories}
    names = {name for join, end in memories.values() for name in (*join.output, *end.output)}
    values, changed = values_in(model, names, np.zeros((1, 1, *block), np.float32), given), False
    for name, (join, end) in memories.items():
        (joined,), (after,), new = join.output, end.output, join.input[1]
        axis = helper.get_node_attr_value(join, "axis") % given[name].ndim
        past, size = given[name].shape[axis], values[joined].shape[axis]
        kept = values[joined].take(np.arange(size - past, size), axis)
        if past < _LEAST_STEPS * (size - past) or not np.array_equal(kept, values[after]):
            continue
        room = np.moveaxis(np.indices(values[joined].shape[: axis + 1]), 0, -1)[..., past:, :]
        graph.node.remove(end)
        index = list(graph.node).index(join)
        del graph.node[index]
        for offset, each in enumerate(_written_into(name, new, after, joined, room)):
            graph.node.insert(index + offset, each)
        for port in (inputs[name], outputs[after]):
            port.type.tensor_type.shape.dim[axis].dim_value = size
        changed = True
    optimizer.remove_unused_nodes(model)
    return model if changed else None


def _written_into(state: str, new: str, after: str, joined: str, room: np.ndarray) -> list[Any]:
    """Nodes that put the `new` frames at the places `room` of each row. All but one fold away at a fixed batch."""
    from onnx import helper, numpy_helper

    constants = {"zero": 0, "one": 1, "column": [-1] + [1] * (room.ndim - 1), "room": room}
    constants["row_axis"] = np.arange(room.shape[-1]) == 0
    zero, one, column, first_row, row_axis = names = [f"{joined}_{name}" for name in constants]
    shape, batch, rows, spread, offsets, places = (f"{joined}_sliding{n}" for n in range(6))
    values = (numpy_helper.from_array(np.array(value, np.int64)) for value in constants.values())
    return [
        *(helper.make_node("Constant", [], [name], value=value) for name, value in zip(names, values, strict=True)),
        helper.make_node("Shape", [state], [shape]),
        helper.make_node("Gather", [shape, zero], [batch]),
        helper.make_node("Range", [zero, batch, one], [rows]),
        helper.make_node("Reshape", [rows, column], [spread]),
        helper.make_node("Mul", [spread, row_axis], [offsets]),
        helper.make_node("Add", [first_row, offsets], [places]),
        helper.make_node("ScatterND", [state, places, new], [after]),  # it copies nothing if both are one buffer
        helper.make_node("Identity", [after], [joined]),
    ]


def _memories(graph: Any) -> dict[str, tuple[Any, Any]]:
    """By large state: the join that alone reads it, and the slice of that join which is the next state."""
    from onnx import TensorProto

    makers, found = {name: node for node in graph.node for name in node.output}, {}
    if any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        return {}  # a loop reads values that are not among its inputs
    for port in graph.input[3:]:
        if np.prod(_shape(port)[1:]) < _LEAST_VALUES or port.type.tensor_type.elem_type != TensorProto.FLOAT:
            continue
        join = end = makers[f"next_{port.name}"]
        while join.op_type == "Slice" and join.input[0] in makers:
            join = makers[join.input[0]]
        readers = [node for node in graph.node if {port.name, *end.output} & {*node.input} and not _counts_rows(node)]
        if join is not end and join.op_type == "Concat" and join.input[:-1] == [port.name] and readers == [join]:
            found[port.name] = join, end
    return found


def _counts_rows(node: Any) -> bool:
    return node.op_type == "Shape" and {each.name: each.i for each in node.attribute} == {"start": 0, "end": 1}


def _shape(port: Any) -> list[int]:
    return [each.dim_value for each in port.type.tensor_type.shape.dim]
