import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import audiograph as ag
import helpers

SAVED = Path(__file__).with_name("saved")


@pytest.fixture
def store(cli, tiny, beeps, tmp_path):
    shutil.copytree(beeps, tmp_path / "data")
    assert cli("extract", tiny, tmp_path / "data", "--out", tmp_path / "store").returncode == 0
    return tmp_path / "store"


def test_pandas_numpy_and_torch_read_the_graphs_own_frames(store, tiny):
    graph, items = ag.load(tiny), torch.utils.data.DataLoader(ag.FeatureStore(store), batch_size=None)
    for row, item in zip(pd.read_csv(store / "manifest.csv").itertuples(), items, strict=True):
        wanted = graph(ag.read_audio(row.file, 16000)[None], outputs=["frontend"])["frontend"]
        np.testing.assert_allclose(
            np.load(store / row.shard, mmap_mode="r")[row.start :][: row.frames], wanted.row(0), atol=1e-4
        )
        torch.testing.assert_close((item["values"], item["times"]), (wanted.row(0), wanted.times[0]), atol=1e-4, rtol=0)
        assert item["labels"] == [row.label] and item["target"].tolist() == [row.label == "high", row.label == "low"]


def test_a_folder_without_labels_heeds_skip(tiny, tmp_path):
    for name in ("a.wav", "b.wav"):
        helpers.write(tmp_path / "data" / name, helpers.scene(seconds=4))
    store = ag.extract(ag.load(tiny), ag.Dataset(tmp_path / "data", skip="b*"), tmp_path / "store", workers=1)
    assert [clip.path.name for clip in store.clips] == ["a.wav"]


def test_a_long_recording_with_events(cli, tmp_path):
    audio = helpers.scene(seconds=40)
    helpers.write(tmp_path / "data" / "x.wav", audio, subtype="FLOAT").with_suffix(".txt").write_text("0.5\t1.1\tlow\n")
    cli("extract", "detect", tmp_path / "data", "--node", "stem", "--out", tmp_path / "s")
    item = ag.FeatureStore(tmp_path / "s")[0]
    torch.testing.assert_close(
        item["values"], ag.load("detect")(audio[None], outputs=["stem"])["stem"].row(0), atol=1e-4, rtol=1e-4
    )
    assert item["events"] == [("low", 0.5, 1.1)] and len(pd.read_csv(tmp_path / "s" / "events.csv")) == 1


def test_training_on_a_store_saves_the_whole_graph(cli, tiny, store, tmp_path, wav, offline):
    shutil.rmtree(tmp_path / "data")
    refused = cli("train", tiny, store, "--out", tmp_path / "m", "--set", "train.augment.gain={}")
    assert refused.returncode == 2 and "--set train.augment=null" in refused.stderr
    assert cli("train", tiny, store, "--out", tmp_path / "m").returncode == 0
    helpers.assert_marks(offline(wav, tmp_path / "m"))
    assert json.loads(cli("eval", tmp_path / "m", store, "--json").stdout)["recordings"] == 4


def test_the_nodes_before_a_store_keep_its_weights(cli, model, tiny, beeps, tmp_path):
    cli("extract", model, beeps, "--node", "stem", "--out", tmp_path / "s")
    cli("train", tiny, tmp_path / "s", "--out", tmp_path / "m", "--set", "train.steps=5")
    torch.testing.assert_close(*(ag.load(each).nodes["stem"].state_dict() for each in (model, tmp_path / "m")))


def test_it_knows_when_it_is_stale(cli, tiny, store, tmp_path):
    again = ["extract", tiny, tmp_path / "data", "--out", store]
    assert "1 were already up to date" in cli(*again).stderr
    assert (
        "stale for this pipeline"
        in cli("train", tiny, store, "--out", tmp_path / "m", "--set", "frontend.bands=8").stderr
    )
    helpers.write(tmp_path / "data" / "low" / "0.wav", helpers.scene())
    assert "0.wav has changed" in cli("train", tiny, store, "--out", tmp_path / "m").stderr
    assert "0 were already up to date" in cli(*again, "--set", "frontend.bands=8").stderr
    assert ag.FeatureStore(store)[10]["values"].shape == (201, 8)


def test_a_workers_warning_reaches_the_user(cli, beeps, tmp_path):
    for n in range(14):
        shutil.copytree(beeps / "low", tmp_path / "data" / str(n))
    helpers.write(tmp_path / "data" / "9" / "nan.wav", np.full(999, np.nan), subtype="FLOAT")
    done = cli("extract", "features", tmp_path / "data", "--out", tmp_path / "s", "--workers", 2)
    assert done.returncode == 1 and done.stderr.count("nan.wav: NaN") == 1


def test_it_writes_into_no_other_folder(cli, tiny, beeps):
    assert "holds other files" in cli("extract", tiny, beeps, "--out", beeps).stderr


def test_a_killed_extraction_does_not_load_and_resumes(cli, beeps, tmp_path):
    for n in range(60):
        shutil.copytree(beeps / "low", tmp_path / "data" / str(n))
    arguments = ["extract", "features", tmp_path / "data", "--out", tmp_path / "s"]
    with helpers.start(*arguments) as process:
        helpers.until((tmp_path / "s" / "shard-00000.json").exists)
        process.kill()
    with pytest.raises(ag.AudiographError, match="unfinished"):
        ag.FeatureStore(tmp_path / "s")
    assert "0 were already" not in cli(*arguments).stderr
    store = ag.FeatureStore(tmp_path / "s")
    assert len(store) == 600 and not list((tmp_path / "s").glob(".*partial"))
    torch.testing.assert_close(store[599]["values"], store[9]["values"], atol=1e-4, rtol=0)


def test_format_1_still_opens(cli, tiny, tmp_path):
    """`saved/` must never be made anew: it stands for the files that users have."""
    audio = 0.3 * np.sin(np.arange(8000) * 2 * np.pi * 500 / 16000) * (np.arange(8000) > 4000)
    found = ag.load(SAVED / "model-1")(audio[None])["scores"].row(0).detach()
    np.testing.assert_allclose(found, json.loads((SAVED / "model-1.json").read_text()), atol=1e-4)
    store = ag.FeatureStore(SAVED / "store-1")
    assert (store.labels, store[0]["values"].shape) == (["high", "low"], (11, 16))
    assert (
        cli(
            "train", tiny, SAVED / "store-1", "--fold", "none", "--set", "train.steps=2", "--out", tmp_path / "m"
        ).returncode
        == 0
    )


@pytest.mark.parametrize(
    ("name", "file", "opener"), [("model-1", "pipeline.yaml", ag.load), ("store-1", "store.json", ag.FeatureStore)]
)
def test_a_newer_format_is_refused(tmp_path, name, file, opener):
    path = shutil.copytree(SAVED / name, tmp_path / name) / file
    path.write_text(path.read_text().replace("format: 1", "format: 2").replace('"format": 1', '"format": 2'))
    with pytest.raises(ag.AudiographError, match="has format 2.*Upgrade"):
        opener(path.parent)
