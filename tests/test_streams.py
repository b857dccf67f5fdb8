"""Many slots in one batch, and streams that run on little memory."""

import numpy as np
import pytest
import torch

import audiograph as ag
import helpers
from audiograph.jobs.models import load_to_run
from audiograph.streaming import bound


@pytest.fixture(scope="module")
def scenes():
    return np.stack([helpers.scene(seed=n) * (1 + n) / 8 for n in range(7)])


def scores_of(results, row, name="scores"):
    return np.concatenate([each[name].numpy(row) for each in results])


def test_slots_that_step_in_groups_or_pause_give_their_own_scores(exported, model, scenes, monkeypatch):
    monkeypatch.setattr(bound, "_GROUP_BYTES", 1)
    monkeypatch.setattr(bound, "_FEWEST_ROWS", 3)
    streams, some = ag.load(exported).streams(7, outputs=["scores"]), [6, 0, 3, 4]
    *blocks, rest = np.split(scenes, streams.block * np.arange(1, 60), 1)
    before = [streams.push(block) for block in blocks]
    ahead = streams.push_only({slot: rest[slot, : 9000 + 999 * slot] for slot in some})["scores"]
    after = streams.push([rest[n, 9000 + 999 * n :] if n in some else rest[n] for n in range(7)])
    assert len(ahead.counts) == len(some)
    for slot, wanted in enumerate(ag.load(model)(scenes)["scores"].values.detach()):
        between = [ahead.numpy(some.index(slot))] if slot in some else []
        last = after["scores"].numpy(slot), streams.finish_only(slot)["scores"].numpy()
        np.testing.assert_allclose(np.concatenate([scores_of(before, slot), *between, *last]), wanted, 1e-4, 1e-4)


@pytest.mark.parametrize("shipped", [False, True])
def test_a_model_that_sheds_what_it_can_gives_the_same_scores(exported, model, scenes, shipped):
    model = "detect" if shipped else model
    lean = load_to_run("detect", {}, "cpu") if shipped else ag.load(exported)
    lean.shed()
    with lean.stream(outputs=["scores"]) as stream:
        block = stream.streams.block
        pieces = np.split(scenes[0], [50 * block, 51 * block, 52 * block, 54 * block])
        found = scores_of([*map(stream.push, pieces), stream.finish()], 0)
    np.testing.assert_allclose(found, ag.load(model)(scenes[:1])["scores"].row(0).detach(), 1e-4, 1e-4)


ATTENDING = {"type": "transformer", "blocks": 1, "width": 64, "heads": 2, "context": "1s"}


@pytest.mark.parametrize("slots", [1, 7])
@pytest.mark.parametrize("hop", ["10ms", "30ms"], ids=["a frame a step", "three"])
def test_long_memories_slide_through_their_buffers_and_lose_nothing(scenes, hop, slots, monkeypatch):
    monkeypatch.setattr(bound, "_GROUP_BYTES", 1)
    monkeypatch.setattr(bound, "_FEWEST_ROWS", 3)
    torch.manual_seed(0)
    graph = helpers.chain({"type": "log_mel"}, ATTENDING, {"type": "pool", "hop": hop}).eval()
    streams, scenes = graph.streams(slots), scenes[:slots]
    assert streams.engine._step.sliding is not None
    # Single blocks, past several ends of the buffer, with a longer step and an uneven one among them.
    ends = streams.block * np.cumsum([1] * 45 + [5] + [1] * 20 + [1.5, 0.5] + [1] * 50)
    *chunks, rest = np.split(scenes, ends.astype(int), 1)
    results = [*map(streams.push, chunks), streams.push(rest), streams.finish()]
    for slot, wanted in enumerate(graph(scenes)["n2"].values.detach()):
        np.testing.assert_allclose(scores_of(results, slot, "n2"), wanted, 1e-4, 1e-4)


def test_a_slot_starts_anew_beside_one_whose_memory_slides_on(scenes):
    torch.manual_seed(0)
    graph = helpers.chain({"type": "log_mel"}, ATTENDING, {"type": "pool", "hop": "10ms"}).eval()
    streams = graph.streams(2)
    blocks = np.split(scenes[:2], scenes.shape[1] // streams.block, 1)
    before = [streams.push(block) for block in blocks[:121]]
    streams.reset(0)
    after = [*map(streams.push, blocks[121:]), streams.finish()]
    for found, audio in (
        (scores_of(after, 0, "n2"), scenes[0, 121 * streams.block :]),
        (scores_of(before + after, 1, "n2"), scenes[1]),
    ):
        np.testing.assert_allclose(found, helpers.frames(graph, audio), 1e-4, 1e-4)
