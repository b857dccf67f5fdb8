"""Random graphs of channels, audio, windows, memories, rate changes and joins, against loops over whole recordings."""

import attrs
import numpy as np
import scipy.signal
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import audiograph as ag
import helpers
from audiograph.testing import check_stream

RATE = 1000


class Taps(ag.Windowed):
    @attrs.frozen
    class Config:
        size: int
        hop: int
        left: int

    def __init__(self, config, frames):
        shape = frames.shape or (1,)
        super().__init__(config, frames, size=config.size, hop=config.hop, left=config.left, shape=shape)

    def compute(self, frames):
        windows = self.windows(frames.reshape(*frames.shape[:2], *self.output.shape))
        return (windows @ torch.arange(1.0, self.size + 1) / self.size + 0.5).sin()


class Leak(ag.Recurrent):
    def update(self, frames, index):
        return torch.full_like(index, 0.7), frames + 1 / (index + 1)

    def compute(self, frames, memory):
        return memory


class Echo(ag.OverlapAdd):
    """Adds the audio of one hop earlier."""

    @attrs.frozen
    class Config:
        hop: int
        hops: int

    def __init__(self, config, audio):
        super().__init__(config, audio, size=config.hops * config.hop, hop=config.hop, context=1)

    def compute(self, spectra):
        return spectra[:, 1:] + spectra[:, :-1]


REGISTRY = helpers.registry(taps=Taps, leak=Leak, echo=Echo)


@attrs.frozen
class Edge:
    hop: float  # in samples of the source
    channels: int
    is_audio: bool


def reference(nodes, edges, audio):
    """Each edge as `[frames, channels]`."""
    values = {"audio": audio.astype(float)}
    for name, node in list(nodes.items())[1:]:
        first, *others = (values[each] for each in node["input"])
        if node["type"] == "channel":
            values[name] = first.mean(1, keepdims=True) if node["pick"] == "mix" else first[:, [node["pick"] - 1]]
        elif node["type"] == "add":
            values[name] = first[: len(others[0])] + others[0][: len(first)]
        else:
            is_audio = edges[node["input"][0]].is_audio
            values[name] = np.stack([one_channel(node, channel, is_audio) for channel in first.T], 1)
    return values


def one_channel(node, values, is_audio):
    if not len(values):
        return values
    if node["type"] == "taps":
        size, hop, left = node["size"], node["hop"], node["left"]
        count = len(values) // hop + 1 if is_audio else -(-len(values) // hop)
        padded = np.pad(values, (left, size + hop))
        return [np.sin(padded[k * hop :][:size] @ np.arange(1, size + 1) / size + 0.5) for k in range(count)]
    if node["type"] == "leak":
        return scipy.signal.lfilter([1], [1, -0.7], values + 1 / np.arange(1, len(values) + 1))
    if node["type"] == "filter":
        return scipy.signal.sosfilt(scipy.signal.butter(4, node["cutoff"], "highpass", fs=RATE, output="sos"), values)
    if node["type"] == "echo":
        return values + np.pad(values, (node["hop"], 0))[: len(values)]
    return np.repeat(values, node["times"])


@st.composite
def graphs(draw):
    channels = draw(st.integers(1, 3))
    source = {"channel": "all", "channels": channels} if channels > 1 else {}
    nodes, edges = {"audio": {"type": "file", "sample_rate": RATE, **source}}, {"audio": Edge(1, channels, True)}
    for number in range(draw(st.integers(1, 8))):
        feeder = draw(st.sampled_from(list(edges)[::-1]))
        edge = edges[feeder]
        kinds = ["filter", "echo", "channel"] if edge.is_audio else ["leak", "repeat", "add"]
        kind = draw(st.sampled_from(["taps", "taps", "add", *kinds]))
        node = {"type": kind, "input": [feeder]}
        if kind == "taps":
            node |= {"size": draw(st.integers(1, 7)), "hop": draw(st.integers(1, 3)), "left": draw(st.integers(0, 7))}
            edge = Edge(edge.hop * node["hop"], edge.channels, False)
        elif kind == "repeat":
            node["times"], edge = 2, attrs.evolve(edge, hop=edge.hop / 2)
        elif kind == "add":
            node["input"].append(draw(st.sampled_from([name for name in edges if edges[name] == edge])))
        elif kind == "filter":
            node["cutoff"] = draw(st.integers(10, 400))
        elif kind == "echo":
            node |= {"hop": draw(st.integers(1, 4)), "hops": draw(st.integers(2, 3))}
        elif kind == "channel":
            node["pick"], edge = draw(st.sampled_from(["mix", edge.channels])), Edge(1, 1, True)
        nodes[f"n{number}"], edges[f"n{number}"] = node, edge
    return nodes, edges


@settings(max_examples=200)
@given(
    graphs(), st.lists(st.integers(0, 60), min_size=1, max_size=3), st.lists(st.integers(1, 20), min_size=1), st.data()
)
def test_batch_and_stream_equal_the_reference(drawn, lengths, chunks, data):
    nodes, edges = drawn
    outputs = data.draw(st.lists(st.sampled_from(list(edges)[:0:-1]), min_size=1, unique=True))
    graph = ag.load({"nodes": nodes, "outputs": outputs}, registry=REGISTRY)
    audio = np.random.default_rng(0).normal(size=(len(lengths), 61, graph.channels)).astype(np.float32)
    for row, length in zip(audio, lengths, strict=True):
        row[length:] = np.nan
    given = audio if graph.channels > 1 else audio[:, :, 0]
    found = graph(given, lengths)
    for row, length in enumerate(lengths):
        wanted = reference(nodes, edges, audio[row, :length])
        for name in outputs:
            edge, count = edges[name], len(wanted[name])
            assert found[name].spec.channels == edge.channels * edge.is_audio
            np.testing.assert_allclose(found[name].numpy(row).reshape(-1, edge.channels), wanted[name], atol=2e-4)
            np.testing.assert_allclose(found[name].times[row, :count], np.arange(count) * edge.hop / RATE)
    check_stream(graph, given[0, : lengths[0]], chunks, compiled=False)
