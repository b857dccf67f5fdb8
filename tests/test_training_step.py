"""The optimiser, mixed precision, and what a GPU needs from a training step."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.functional import cross_entropy
from torch.utils._python_dispatch import TorchDispatchMode

import audiograph as ag
import helpers
from audiograph.data.loaded import loaded_audio
from audiograph.graph.span import Span
from audiograph.runtime.fixed import FixedPass
from audiograph.runtime.offline import TrainingPass
from audiograph.training.crops import Crops
from audiograph.training.mixed import step_mixed
from audiograph.training.optimiser import Muon, Optimiser
from audiograph_training.losses import CrossEntropy
from audiograph_training.objectives import ClipObjective

PIPELINES = [
    "classify",
    "classify_long",
    "adaptive_transformer",
    "cached_transformer",
    "crnn",
    "gabor_attention",
    "sknet",
]


def muon(weights, dtype):
    return Muon([{"params": weights, "lr": 0.1, "weight_decay": 0.2}], dtype)


@pytest.mark.parametrize("shape", [(32, 40), (32, 80), (80, 32), (32, 8, 3, 3)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_muon_steps_as_torchs_own(shape, dtype):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = start.clone(), start.flatten(1).clone()
    both = muon([ours], dtype), torch.optim.Muon([theirs], 0.1, 0.2, 0.9, adjust_lr_fn="match_rms_adamw")
    for gradient in torch.randn(4, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.flatten(1).clone()
        for optimiser in both:
            optimiser.step()
    assert (ours.flatten(1) - theirs).norm() < 0.03 * (ours - start).norm()


def test_padding_muons_matrices_to_one_shape_changes_nothing(monkeypatch):
    def stepped():
        torch.manual_seed(0)
        weights = [torch.randn(shape) for shape in [(32, 80), (90, 24), (40, 8, 3, 3), (32, 32)]]
        for weight in weights:
            weight.grad = torch.randn_like(weight)
        muon(weights, torch.float32).step()
        return weights

    apart = stepped()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(stepped(), apart, atol=1e-4, rtol=1e-4)


@given(st.lists(st.integers(0, 6), min_size=1, max_size=4).filter(lambda lengths: sum(lengths) > 1))
def test_both_batch_norms_equal_torchs_on_the_real_frames(lengths):
    torch.manual_seed(0)
    span = Span(0, torch.tensor(lengths), 6, 6, len(lengths), torch.device("cpu"))
    values, weights = torch.randn(2, len(lengths), 6, 3, 2)
    values = values.add(3).requires_grad_()

    def results(norm, real):
        gradients = torch.autograd.grad(real, [values, *norm.parameters()], weights[span.valid])
        return real, norm.running_mean, norm.running_var, gradients

    plain = torch.nn.BatchNorm1d(2)
    wanted = results(plain, plain(values[span.valid].view(-1, 2)).view(-1, 3, 2))
    for method in (ag.MaskedBatchNorm._gathered, ag.MaskedBatchNorm._masked):
        norm = ag.MaskedBatchNorm(2)
        torch.testing.assert_close(results(norm, method(norm, values, span)[span.valid]), wanted, atol=1e-4, rtol=1e-4)


def test_mixed_precision_leaves_the_frontend_and_the_outputs_in_float32():
    graph, audio = ag.load("classify", {"masking": None}).train(), helpers.scene()[None, :16000]
    names = ["frontend", "stem", "scores.logits"]
    exact = graph(audio, outputs=names)
    graph.training_pass = TrainingPass(step_mixed)
    mixed = graph(audio, outputs=names)
    assert {each.values.dtype for each in mixed.values()} == {torch.float32}
    assert mixed["frontend"].values.equal(exact["frontend"].values)
    assert 0 < (mixed["stem"].values - exact["stem"].values).norm() < 0.05 * exact["stem"].values.norm()


@pytest.mark.parametrize("precision", ["float32", "mixed"])
def test_muon_learns_in_each_precision(precision, tiny, beeps, tmp_path, wav, offline):
    recipe = {"train.optimizer": "muon", "train.precision": precision, "train.steps": 60, "train.lr": 0.02}
    ag.train(tiny, beeps, tmp_path / "m", {"stem.channels": [4, 24], **recipe})
    helpers.assert_marks(offline(wav, tmp_path / "m"), within=0.25)


class OnTheDevice(TorchDispatchMode):
    """On the meta device, reading a value raises. This also refuses copies from the host."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.is_meta:
            assert not any(isinstance(each, torch.Tensor) and each.is_cpu and each.ndim for each in args), func
        return result


class MetaGenerator(torch.Generator):
    device = torch.device("meta")


def crops(lengths, classes=10):
    random = torch.Generator().manual_seed(sum(lengths))
    labels, lengths = torch.eye(classes)[: len(lengths)], torch.tensor(lengths)
    audio = torch.randn(len(lengths), 6400, generator=random) * (torch.arange(6400) < lengths[:, None])
    return ag.Batch(audio, lengths, labels, labels[:, None].repeat(1, 20, 1), 320, 16000)


def last_objective(graph):
    stage = graph.pipeline.recipe.stages[-1]
    return lambda batch: (stage.objective or ClipObjective())(graph, batch, stage.loss or CrossEntropy())


@pytest.mark.parametrize("name", PIPELINES)
def test_a_recipe_never_waits_for_the_device(name):
    graph, batch = ag.load(name).train().to("meta"), crops([6400, 900]).to("meta")
    graph.training_pass, objective = FixedPass(), last_objective(graph)
    objective(batch)  # makes the states
    with OnTheDevice():
        for augmentation in graph.pipeline.recipe.augmentations.values():
            batch = augmentation(batch, MetaGenerator())
        objective(batch).backward()
    assert all(weight.grad is not None for weight in graph.parameters())


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize("kind", ["gabor", "sinc", "cqt", "scattering"])
def test_filterbanks_never_wait_for_the_device(kind, learning):
    graph = helpers.chain({"type": kind, "compression": "pcen"}).train().to("meta").requires_grad_(learning)
    plan = graph.plan(["n0"])
    state, samples = plan.initial_state(2, graph.device), torch.empty(2, 80 * plan.block, device="meta")
    with OnTheDevice():
        (values,), _ = plan.step(samples, state, 0, torch.empty(2, dtype=torch.int64, device="meta"))
        if learning:
            values.sum().backward()
    assert all((weight.grad is not None) == learning for weight in graph.parameters())


@pytest.mark.parametrize("name", ["classify", "adaptive_transformer"])
def test_a_step_recorded_once_serves_other_lengths(name, monkeypatch):
    """Like a CUDA graph, a trace keeps the operations and forgets the Python around them."""
    graph = ag.load(name, {"masking.bands": 0, "masking.frames": 0, "masking.ripple": 0}).train()
    objective = last_objective(graph)

    def step(audio, lengths):
        loss = objective(crops([1, 1]).with_(audio=audio, lengths=lengths))
        return loss, torch.autograd.grad(loss, [*graph.parameters()])

    def seeded(function, batch):
        torch.manual_seed(0)
        return function(batch.audio, batch.lengths)

    batches = [crops(lengths) for lengths in ([6400, 6400], [900, 3000], [2500, 1])]
    wanted = [seeded(step, batch) for batch in batches]
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    graph.training_pass = FixedPass()
    recorded = seeded(make_fx(step), batches[0])
    with torch.no_grad():
        torch.testing.assert_close([seeded(recorded, batch) for batch in batches], wanted, atol=2e-3, rtol=2e-3)


def test_a_frame_is_asked_for_a_crops_label_only_once_it_has_heard_it():
    graph, batch = ag.load("classify"), crops([6400])
    batch.activity[:, :8] = 0  # the sound starts with the fifth frame
    logits = graph(batch.audio, outputs=[graph.logits])[graph.logits].row(0)
    targets = torch.cat([torch.full((4, 10), 0.1), batch.labels.expand(len(logits) - 4, -1)])
    pooled, each = cross_entropy(logits.mean(0), batch.labels[0]), cross_entropy(logits, targets)
    torch.testing.assert_close(ClipObjective(frames=0.25)(graph, batch, CrossEntropy()), 0.75 * pooled + 0.25 * each)


@pytest.mark.parametrize(("balance", "share", "wanted"), [(True, 0, 1 / 3), (True, 0.7, 0.7), (False, 0.5, 0.5)])
def test_background_gets_its_share(balance, share, wanted):
    recordings = [loaded_audio(ag.Clip(None, own), helpers.scene()[:320], 16000) for own in ("a", "a", "b", ())]
    batch = Crops(recordings, "ab", 16000, 320, 320, balance, True, share).draw(2000, np.random.default_rng(0))
    assert (batch.labels.sum(1) == 0).float().mean() == pytest.approx(wanted, abs=0.04)


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_the_moments_of_dead_units_end_at_zero_and_the_others_stay(optimizer):
    graph = ag.load("classify", {"train.optimizer": optimizer})
    weights = dict(graph.nodes.named_parameters())
    optimiser = Optimiser(graph, weights, graph.pipeline.recipe.stages[0].settings, False, ())
    for weight in weights.values():
        weight.grad = torch.full_like(weight, 1e-4)
        weight.grad[0] = 1e-17
    optimiser.step(torch.tensor(1.0))
    moments = [each for each in optimiser.moments().values() if each.ndim]
    assert all(each.all() for each in moments)
    before = [each.clone() for each in moments]
    optimiser.forget_faint()
    assert all(not now[0].any() and now[1:].equal(was[1:]) for now, was in zip(moments, before, strict=True))
