"""Events from an exported model, with only onnxruntime and numpy.

Reads 16-bit mono PCM at the model's rate: arecord -t raw -f S16_LE -r 16000 | python onnx_events.py detect.onnx
"""

import json
import sys
from collections import deque

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
about = json.loads(session.get_modelmeta().custom_metadata_map["audiograph"])
block, heard = about["block"], 0


def frames():
    global heard
    types = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(int64)": np.int64, "tensor(bool)": bool}
    state = {port.name: np.zeros([1, *port.shape[1:]], types[port.type]) for port in session.get_inputs()[2:]}
    flush = about["flush_blocks"]
    while flush:
        pcm = np.frombuffer(sys.stdin.buffer.read(2 * block), "<i2")
        heard += len(pcm)
        flush -= len(pcm) < block
        samples = np.pad(pcm, (0, block - len(pcm))).astype(np.float32)[None, None] / 32768
        length = np.array([heard if len(pcm) < block else 2**60])  # the end is not known until it comes
        scores, valid, *after = session.run(None, {"samples": samples, "length": length, **state})
        state = dict(zip(state, after, strict=True))
        yield from scores[valid]


def report(label, first, start, stop, peak):
    onset, offset = first / about["frame_rate"], min(stop / about["frame_rate"], heard / about["sample_rate"])
    if stop - start >= about["min_duration"] and offset > onset:
        print(json.dumps({"label": label, "onset": onset, "offset": offset, "score": round(peak, 4)}), flush=True)


recent, running, rose = deque(maxlen=about["smoothing"]), {}, {}
for now, frame in enumerate(frames()):
    recent.append(frame)
    for label, score, on, off in zip(
        about["labels"], np.mean(recent, 0).tolist(), about["on"], about["off"], strict=True
    ):
        if score < off:
            rose[label] = now + 1
        first, start, stop, peak = running.get(label, (max(rose.get(label, 0), now - about["lead"]), now, None, 0))
        if score >= (off if stop == now else on):
            running[label] = first, start, now + 1, max(peak, score)
        elif stop is not None and now + 1 - stop >= about["min_gap"]:
            report(label, *running.pop(label))
for label, event in running.items():
    report(label, *event)
