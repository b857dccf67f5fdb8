"""Makes `detect`'s teacher and first weights from YAMNet: python experiments/detect_start.py STUDENT YAMNET AUDIO OUT

OUT/teacher is YAMNet with its last layer in floats, whose faint scores the file rounds to nothing. OUT/start is the
student, with each layer in turn fitted by least squares to YAMNet's, on the folder AUDIO. That makes the layer causal
and cuts it to its rank, and lets it make up for what the layers before it lost.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from audioset_labels import label_names
from torch.nn.functional import pad

import audiograph as ag
from audiograph.pipeline.model import save_model
from yamnet import FRAMES, Yamnet

WINDOWS, CHUNK, MOST_ROWS = 2000, 50, 60_000
# By layer: how many of its frames the student's lags behind YAMNet's. The first layers keep their look-ahead as a
# delay, of 130 ms in all. The later ones learn to do without theirs.
LEAD_FRAMES = 13
EARLY = [6, 5, 5, 2, 2, 1, 1]
TEACHER_HOP = "640ms"


def rows(picture):
    """`[places, channels]` from `[windows, channels, frames, bands]`."""
    return picture.permute(0, 2, 3, 1).flatten(0, 2)


def covariance(a, b):
    return ((a - a.mean(0)).transpose(-1, -2) @ (b - b.mean(0))).double() / len(a)


def steadied(matrix):
    return matrix + 1e-4 * matrix.diag().mean() * torch.eye(len(matrix))


def sensitivities(yamnet, frames):
    """For each pointwise layer, a matrix R such that an error e in its drive moves the embedding by |R e|."""
    sums = [0] * 13
    for chunk in frames.split(CHUNK):
        with torch.enable_grad():
            drives = yamnet.drives(chunk.clone().requires_grad_())
            embedding = drives[-1].clamp(0, 6).mean((2, 3))
            gradients = torch.autograd.grad((embedding * torch.randn_like(embedding)).sum(), drives[2::2])
        sums = [total + rows(each).T @ rows(each) for total, each in zip(sums, gradients, strict=True)]
    return [torch.linalg.cholesky(steadied(total.double())).T for total in sums]


def most_useful(inputs, weight, count):
    """The channels that are left when those that the others best stand in for are dropped, one by one."""
    inverse, kept = torch.linalg.inv(steadied(covariance(inputs, inputs))), torch.ones(inputs.shape[1], dtype=bool)
    while kept.sum() > count:
        drop = (weight.square().sum(0) / inverse.diag()).where(kept, torch.inf).argmin()
        change = inverse[drop] / inverse[drop, drop]
        weight, inverse = weight - torch.outer(weight[:, drop], change), inverse - torch.outer(inverse[drop], change)
        kept[drop] = False
    return kept


def in_step(ours, drive, layer):
    """The frames of our `[windows, frames, ...]` that stand for those of YAMNet's `drive`, whose bands run upwards."""
    early = EARLY[layer] if layer < len(EARLY) else 0
    end = ours.shape[1] - early
    every = ours.shape[1] // 2 // drive.shape[2]  # YAMNet's last stride in time is left out
    return ours[:, end - ours.shape[1] // 2 + every - 1 : end : every].flip(2)


def fit_filters(conv, node, frames, drive, layer):
    """Each of the convolution's channels, from the 3 by 3 patches of `[windows, frames, bands, channels]`."""
    count = MOST_ROWS // drive[0, 0].numel()
    padded = pad(frames[:count], (0, 0, 1, 1, node.left, 0))
    patches = in_step(padded.unfold(1, 3, conv.stride[0]).unfold(2, 3, conv.stride[1]), drive, layer)
    patches = patches.flatten(0, 2).flatten(2).expand(-1, conv.out_channels, -1).transpose(0, 1)
    wanted = rows(drive[:count])
    wanted = (wanted / wanted.std(0).clamp(min=0.05)).T[:, :, None]
    centred = patches - patches.mean(1, keepdim=True)
    spread = (centred.mT @ centred).double() + 1e-4 * len(centred[0]) * torch.eye(9)
    taps = torch.linalg.solve(spread, (centred.mT @ wanted).double()).float()
    conv.weight.copy_(taps.view_as(conv.weight))
    conv.bias.copy_((wanted - patches @ taps).mean((1, 2)))


def fit_mixing(block, inputs, wanted, sensitivity):
    """Reduced-rank regression, which drops the directions that matter least to the embedding."""
    spread = steadied(covariance(inputs, inputs))
    weight = torch.linalg.solve(spread, covariance(inputs, wanted)).T
    if isinstance(block.narrow, torch.nn.Linear):
        felt = sensitivity @ weight
        variances, directions = torch.linalg.eigh(felt @ spread @ felt.T)
        rank = block.narrow.out_features
        narrow = (directions[:, -rank:] / variances[-rank:].sqrt()).T @ felt
        block.narrow.weight.copy_(narrow)
        weight = weight @ spread @ narrow.T
    block.pointwise.weight.copy_(weight)
    block.pointwise.bias.copy_(wanted.mean(0) - block.narrow(inputs.mean(0)) @ block.pointwise.weight.T)


def through(node, function, frames):
    padding = [0, 0] * (frames.ndim - 2) + [node.left, 0]
    return torch.cat([function(pad(chunk, padding)) for chunk in frames.split(CHUNK)])


def fit(student, yamnet, audio):
    frames = student(audio, outputs=["frontend"])["frontend"].values[:, : 2 * FRAMES]
    windows = frames[:, FRAMES - LEAD_FRAMES : -LEAD_FRAMES]
    felt, picture = sensitivities(yamnet, windows[:800]), windows[:, None]

    def next_drive(layer):
        nonlocal picture
        drive = torch.cat([yamnet.drive(layer, chunk) for chunk in picture.split(CHUNK)])
        picture = drive.clamp(0, 6)
        return drive

    opening, *blocks = (part.node for part in student.parts if hasattr(part.node, "convolved"))
    fit_filters(opening.conv, opening, frames.flip(2)[..., None], next_drive(0), 0)
    frames, kept = through(opening, opening.compute, frames), slice(None)
    ahead = next_drive(1)
    for index, block in enumerate(blocks):
        layer = 2 * index + 1
        fit_filters(block.depthwise, block, frames, ahead[:, kept], layer)
        filtered = through(block, lambda chunk, block=block: block.convolved(block.depthwise, chunk), frames)
        drive = next_drive(layer + 1)
        count = 2 * MOST_ROWS // drive[0, 0].numel()
        wanted, scale, kept = rows(drive[:count]), torch.ones(drive.shape[1]), slice(None)
        if block is not blocks[-1]:
            # Channels of one size learn alike. The last layer's stay as they are, since they are the embedding.
            scale, ahead = wanted.std(0).clamp(min=0.05), next_drive(layer + 2)
            weight = felt[index + 1] @ yamnet.layers[layer + 3][0].flatten(1).double()
            kept = most_useful(rows(picture[:count]), weight, block.pointwise.out_features)
        inputs = in_step(filtered[:count], drive, layer + 1).flatten(0, 2)
        fit_mixing(block, inputs, (wanted / scale)[:, kept], (felt[index] * scale)[:, kept])
        frames = block.pointwise(block.narrow(filtered)).relu_()
    ours, theirs = frames[:, frames.shape[1] // 2 :].mean((1, 2)), picture.mean((2, 3))
    print(f"It explains {1 - (ours - theirs).square().mean() / theirs.var(0).mean():.0%} of the embedding's variance.")


def save(graph, yamnet, folder):
    head = graph.nodes["scores"].head.linear
    head.weight.copy_(yamnet.head[0])
    head.bias.copy_(yamnet.head[1])
    save_model(graph.pipeline, folder, {"from": "YAMNet"}, [])


@torch.no_grad()
def main(student, file, audio, out):
    torch.manual_seed(0)
    yamnet = Yamnet(file)
    node = {"type": "tflite_model", "path": str(file.resolve()), "window": "975ms", "hop": TEACHER_HOP}
    nodes = {"audio": {"type": "file", "sample_rate": 16000}, "encoder": node}
    labels = label_names(ag.load({"nodes": nodes}).scores.labels)
    nodes["encoder"] = node | {"output": "tower0/network/layer28/reduce_mean"}
    nodes["scores"] = {"type": "classifier", "labels": labels, "pool": TEACHER_HOP}
    save(ag.load({"nodes": nodes}), yamnet, out / "teacher")

    graph, samples = ag.load(student, {"scores.labels": labels}), 2 * FRAMES * 160
    everything = np.concatenate([ag.read_audio(path, 16000) for path in ag.io.find_audio(audio)])
    starts = np.random.default_rng(0).integers(len(everything) - samples, size=WINDOWS)
    fit(graph, yamnet, np.stack([everything[start : start + samples] for start in starts]))
    save(graph, yamnet, out / "start")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
