"""Random graphs of windows, memories, rate changes and joins, against plain loops over whole recordings."""

import attrs
import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import audiograph as ag
from audiograph.testing import check_stream


class Taps(ag.Windowed):
    @attrs.frozen
    class Config:
        size: int
        hop: int
        left: int

    def __init__(self, config, frames):
        super().__init__(config, frames, size=config.size, hop=config.hop, left=config.left, shape=(1,))

    def compute(self, frames):
        windows = self.windows(frames.reshape(*frames.shape[:2]))
        return (windows @ torch.arange(1.0, self.size + 1) / self.size + 0.5).sin()[:, :, None]


class Leak(ag.Recurrent):
    def update(self, frames, index):
        return torch.full_like(index, 0.7), frames + 1 / (index + 1)

    def compute(self, frames, memory):
        return memory


class Plugin:
    @ag.hookimpl
    def audiograph_nodes(self):
        return {"taps": Taps, "leak": Leak}


REGISTRY = ag.Registry(Plugin())


def reference(nodes, audio):
    values = {"audio": audio.astype(float)}
    for name, node in list(nodes.items())[1:]:
        first, *others = (values[each] for each in node["input"])
        if node["type"] == "taps":
            size, hop, left = node["size"], node["hop"], node["left"]
            count = len(first) // hop + 1 if node["input"] == ["audio"] and len(first) else -(-len(first) // hop)
            padded = np.pad(first, (left, size + hop))
            result = [np.sin(padded[k * hop :][:size] @ np.arange(1, size + 1) / size + 0.5) for k in range(count)]
        elif node["type"] == "leak":
            result, memory = [], 0
            for index, frame in enumerate(first):
                result.append(memory := 0.7 * memory + frame + 1 / (index + 1))
        elif node["type"] == "repeat":
            result = np.repeat(first, node["times"])
        else:
            result = [a + b for a, b in zip(first, others[0], strict=False)]
        values[name] = np.array(result, float)
    return values


@st.composite
def graphs(draw):
    nodes, hops = {"audio": {"type": "file", "sample_rate": 1000}}, {}
    for number in range(draw(st.integers(1, 8))):
        kind = draw(st.sampled_from(["taps", "taps", "leak", "repeat", "add", "add"])) if hops else "taps"
        feeder = draw(st.sampled_from([*hops, *["audio"] * (kind == "taps")]))
        node, hop = {"type": kind, "input": [feeder]}, hops.get(feeder, 1)
        if kind == "taps":
            node |= {"size": draw(st.integers(1, 7)), "hop": draw(st.integers(1, 3)), "left": draw(st.integers(0, 7))}
            hop *= node["hop"]
        elif kind == "repeat":
            node["times"] = 2
            hop /= 2
        elif kind == "add":
            node["input"].append(draw(st.sampled_from([name for name in hops if hops[name] == hop])))
        nodes[f"n{number}"], hops[f"n{number}"] = node, hop
    return nodes, hops


@settings(max_examples=150)
@given(
    graphs(), st.lists(st.integers(0, 60), min_size=1, max_size=3), st.lists(st.integers(1, 20), min_size=1), st.data()
)
def test_batch_and_stream_equal_the_reference(drawn, lengths, chunks, data):
    nodes, hops = drawn
    outputs = data.draw(st.lists(st.sampled_from(list(hops)), min_size=1, unique=True))
    graph = ag.load({"nodes": nodes, "outputs": outputs}, registry=REGISTRY)
    audio = np.random.default_rng(0).normal(size=(len(lengths), 61)).astype(np.float32)
    for row, length in zip(audio, lengths, strict=True):
        row[length:] = np.nan
    found = graph(audio, lengths)
    for row, length in enumerate(lengths):
        wanted = reference(nodes, audio[row, :length])
        for name in outputs:
            np.testing.assert_allclose(found[name].row(row)[:, 0], wanted[name], atol=2e-4)
            count = len(wanted[name])
            np.testing.assert_allclose(found[name].times[row, :count], np.arange(count) * hops[name] / 1000)
    check_stream(graph, audio[0, : lengths[0]], chunks, compiled=False)
