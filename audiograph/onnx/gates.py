"""A gate in ONNX: a loop over the stretches in which no row opens or shuts, which skips those where all are shut."""

from typing import Any

import torch
from torch import Tensor

from audiograph.graph.block import Part
from audiograph.graph.gate import Gated
from audiograph.graph.node import Inputs, State

DOMAIN = "audiograph.gates"

_LOOP = """
gate (frames, keep, real, output_in, held_in, done_in{before}) => (output, held, done{after}) {{
  zero = Constant <value = int64[1] {{0}}> ()
  one = Constant <value = int64[1] {{1}}> ()
  minus_one = Constant <value = int64[1] {{-1}}> ()
  last = Constant <value = int64[1] {{9223372036854775807}}> ()
  takes = Constant <value = int64[1] {{{takes}}}> ()
  holds = Constant <value = int64[1] {{{holds}}}> ()
  blocks = Shape <start = 1, end = 2> (keep)
  earlier = Slice (keep, zero, minus_one, one)
  later = Slice (keep, one, last, one)
  changed = Xor (earlier, later)
  changes = Cast <to = 7> (changed)
  count = ReduceSum <keepdims = 0> (changes, zero)
  found = NonZero (count)
  listed = Squeeze (found, zero)
  inside = Add (listed, one)
  starts = Concat <axis = 0> (zero, inside)
  ends = Concat <axis = 0> (inside, blocks)
  stretches = Size (starts)
  output, held, done{after} = Loop (stretches, "", output_in, held_in, done_in{before}) <body = stretch (
    int64 turn, bool going, output_0, held_0, done_0{carried}
  ) => (bool goes_on, output_1, held_1, done_1{passed}) {{
    goes_on = Identity (going)
    index = Unsqueeze (turn, zero)
    start = Gather (starts, index)
    end = Gather (ends, index)
    column = Gather <axis = 1> (keep, start)
    open = Squeeze (column, one)
    flags = Cast <to = 7> (open)
    lasting = Max (flags, holds)
    done_kept = Mul (done_0, lasting)
    size = Sub (end, start)
    gives = Constant <value = int64[1] {{{gives}}}> ()
    given = Mul (size, gives)
    rest = Constant <value = int64[{rank}] {{{ones}}}> ()
    shape = ScatterElements (rest, one, given)
    idle = Expand (held_0, shape)
    most = ReduceMax <keepdims = 0> (flags)
    any = Cast <to = 9> (most)
    piece, held_1, done_1{passed} = If (any) <
      then_branch = work () => (piece_a, held_a, done_a{worked}) {{
        open_rows = NonZero (open)
        rows = Squeeze (open_rows, zero)
        places = Unsqueeze (rows, one)
        own_frames = Slice (frames, start, end, one)
        inner_samples = Gather (own_frames, rows)
        inner_state0 = Gather (done_0, rows)
        own_real = Slice (real, start, end, one)
        all_real = ReduceSum <keepdims = 0> (own_real, one)
        rows_real = Gather (all_real, rows)
        heard = Mul (inner_state0, takes)
        inner_length = Add (heard, rows_real)
        {gather}
        inner_scores = Inner ()
        piece_a = ScatterND (idle, places, inner_scores)
        {hold}
        done_a = ScatterND (done_kept, places, inner_next_state0)
        {scatter}
      }},
      else_branch = skip () => (piece_b, held_b, done_b{skipped}) {{
        piece_b = Identity (idle)
        held_b = Identity (held_0)
        done_b = Identity (done_kept)
        {copy}
      }}
    >
    output_1 = Concat <axis = 1> (output_0, piece)
  }}>
}}
"""


def step_with_gates(part: Part, inputs: Inputs, state: State) -> tuple[Tensor, State]:
    """A trace cannot branch, so it gets a stand-in for the nodes behind a gate, which `expand_gates` replaces."""
    node = part.node
    if not isinstance(node, Gated):
        return node.step(inputs, state)
    keep, frames = node.kept_blocks(inputs.ports[1]), inputs.frames.unflatten(1, (-1, node.timing.takes))
    shape = (frames.shape[0], frames.shape[1] * node.timing.gives, *node.output.shape)
    if not torch.compiler.is_exporting():
        return torch.zeros(shape), state
    output, *after = torch.onnx.ops.symbolic_multi_out(
        f"{DOMAIN}::Gated",
        (frames, keep, node.real_frames(inputs), state[0][:, :0], *state),
        {"part": part.name},
        dtypes=[torch.float32, *(tensor.dtype for tensor in state)],
        shapes=[shape, *(tensor.shape for tensor in state)],
        version=1,
    )
    return output, tuple(after)


def expand_gates(model: Any, gates: dict[str, tuple[Gated, Any]]) -> None:
    """`gates` has each part's node, and the ONNX model of its inner plan."""
    graph = model.graph
    for index in reversed(range(len(graph.node))):
        if (stand_in := graph.node[index]).domain == DOMAIN:
            loop = _loop(*gates[stand_in.attribute[0].s.decode()], prefix=f"gate{index}_")
            inner = [value.name for value in (*loop.input, *loop.output)]
            names = dict(zip(inner, (*stand_in.input, *stand_in.output), strict=True))
            _rename(loop, lambda name, names=names: names.get(name, name))
            _splice(graph, index, loop)
    kept = [each for each in model.opset_import if each.domain != DOMAIN]
    del model.opset_import[:]
    model.opset_import.extend(kept)


def _loop(node: Gated, inner: Any, prefix: str) -> Any:
    import onnx

    numbers, rank = range(1, len(inner.graph.input) - 2), len(node.output.shape) + 2
    lists = ("before", "after", "carried", "passed", "worked", "skipped")
    text = _LOOP.format(
        takes=node.timing.takes,
        gives=node.timing.gives,
        holds=int(node.holds),
        rank=rank,
        ones=", ".join("1" * rank),
        hold="held_a = Slice (piece_a, minus_one, last, one)" if node.holds else "held_a = Identity (held_0)",
        gather="\n".join(f"inner_state{n} = Gather (carried{n}, rows)" for n in numbers),
        scatter="\n".join(f"worked{n} = ScatterND (carried{n}, places, inner_next_state{n})" for n in numbers),
        copy="\n".join(f"skipped{n} = Identity (carried{n})" for n in numbers),
        **{name: "".join(f", {name}{n}" for n in numbers) for name in lists},
    )
    loop = onnx.parser.parse_graph(text)
    work = next(graph for graph in _graphs(loop) if graph.name == "work")
    body = onnx.GraphProto()
    body.CopyFrom(inner.graph)
    _rename(body, lambda name: f"inner_{name}")
    _splice(work, [each.op_type for each in work.node].index("Inner"), body)
    _rename(loop, lambda name: prefix + name)
    return loop


def _graphs(graph: Any) -> list[Any]:
    """The graph, and all that lie within its nodes."""
    within = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return [graph, *(each for inner in within for each in _graphs(inner))]


def _rename(outer: Any, new: Any) -> None:
    for graph in _graphs(outer):
        for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            value.name = new(value.name)
        for node in graph.node:
            node.name = ""
            for names in (node.input, node.output):
                names[:] = [name and new(name) for name in names]


def _splice(graph: Any, index: int, inner: Any) -> None:
    """Put the nodes and weights of `inner` in the place of one node."""
    del graph.node[index]
    for offset, node in enumerate(inner.node):
        graph.node.insert(index + offset, node)
    graph.initializer.extend(inner.initializer)
