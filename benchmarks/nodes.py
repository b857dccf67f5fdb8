"""Each shipped node with its default options, on one thread, on audio or on 64 mel bands."""

import inspect

import torch

import audiograph as ag
from audiograph.core.registry import installed
from audiograph.runtime.profiling import profiling
from timing import RATE, noise, one_thread, show

HEADER = ("node", "a minute of audio", "peak MiB")
OPTIONS = {"filter": {"cutoff": 100}, "resample": {"sample_rate": 8000}}  # the defaults would not do
NEED_MORE = ("channel", "gate", "gcc_phat", "model", "onnx_model", "pretrained", "tflite_model")  # inputs, or a model


def rows():
    for name, (offer, *_) in installed().offers("node").items():
        if not issubclass(offer.value, ag.Node) or offer.package != "audiograph" or name in NEED_MORE:
            continue
        feeder = {} if "audio" in inspect.signature(offer.value).parameters else {"bands": {"type": "mel"}}
        graph = ag.load(
            {"nodes": {"audio": {"type": "file"}, **feeder, "node": {"type": name, **OPTIONS.get(name, {})}}}
        )
        with one_thread(), torch.no_grad():
            graph(noise(1, 60 * RATE))
            with profiling(graph) as profile:
                graph(noise(1, 60 * RATE))
        yield f"`{name}`", show(profile.nodes["node"].seconds), f"{profile.nodes['node'].peak_bytes / 2**20:.1f}"
