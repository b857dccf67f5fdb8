"""Many slots in one batch, and streams that run on little memory."""

import numpy as np
import pytest

import audiograph as ag
import helpers
from audiograph.jobs.models import load_to_run
from audiograph.streaming import onnx_engine


@pytest.fixture(scope="module")
def scenes():
    return np.stack([helpers.scene(seed=n) * (1 + n) / 8 for n in range(7)])


def scores_of(results, row):
    return np.concatenate([each["scores"].numpy(row) for each in results])


def test_slots_that_step_in_groups_or_pause_give_their_own_scores(exported, model, scenes, monkeypatch):
    monkeypatch.setattr(onnx_engine, "_GROUP_BYTES", 1)
    monkeypatch.setattr(onnx_engine, "_FEWEST_ROWS", 3)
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
