import csv
import itertools
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import audiograph as ag
import helpers
from audiograph.survey import shards
from audiograph.survey.likeness import Whitening, Window

SCENES = {
    "a/20240501_053000.wav": [("low", 1.0, 1.5), ("high", 4.0, 4.5), ("low", 7.0, 7.5)],
    "b/two.wav": [("high", 0.1, 0.6), ("high", 9.4, 9.9)],
    "b/quiet.wav": [],
}
HIGH = [(f"field/{name}", mark[1]) for name, marks in SCENES.items() for mark in marks if mark[0] == "high"]
MARKED = "field/a/20240501_053000.wav@4.0-4.5"


@pytest.fixture
def field(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (name, marks) in enumerate(SCENES.items()):
        helpers.write(tmp_path / "field" / name, helpers.scene(marks, 10, seed=seed))
    helpers.write(tmp_path / "call.wav", np.pad(helpers.scene([("high", 0, 0.5)], 0.5, 44100), 44100), 44100)
    return tmp_path


def assert_found(hits, wanted, within=0.1):
    hits, wanted = sorted(hits, key=lambda hit: (hit.file, hit.onset)), sorted(wanted)
    assert [hit.file for hit in hits] == [file for file, _ in wanted]
    np.testing.assert_allclose([hit.onset for hit in hits], [onset for _, onset in wanted], atol=within)


@pytest.mark.parametrize("example", ["call.wav", MARKED])
def test_the_calls_come_first_and_hits_do_not_overlap(model, field, example):
    hits = ag.search(ag.load(model), example, "field", top=30)
    assert_found(hits[:3], HIGH)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(0 <= hit.onset < hit.offset <= 10 and 0 <= hit.score <= 1 for hit in hits)
    for one, other in itertools.combinations(hits, 2):
        assert one.file != other.file or one.offset <= other.onset or other.offset <= one.onset


def test_hits_are_a_table_to_review_and_train_on(model, field, cli):
    command = "search", model, MARKED, "field", "--top", 4, "--label", "=beep", "--out", "hits.csv"
    assert cli(*command).returncode == cli(*command).returncode == 0
    with (field / "hits.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["file", "label", "onset", "offset", "score", "time"]
    assert {row["time"][:17] for row in rows[:3]} == {"2024-05-01T05:30:", ""}
    lines = (field / "hits.csv").read_text().splitlines()
    reviewed = "".join(map("{},{}\n".format, lines, ["verdict", "yes", "yes", "yes", "no"], strict=False))
    (field / "hits.csv").write_text(reviewed)
    assert [mark.label for clip in ag.read_dataset("hits.csv") for mark in clip.marks] == ["=beep"] * 3
    assert cli(*command).returncode == 2
    assert (field / "hits.csv").read_text() == reviewed
    assert_found(ag.search(ag.load(model), "hits.csv", "field", top=3), HIGH)


def test_each_label_of_a_table_gets_its_own_hits(model, field):
    rows = [f"field/a/20240501_053000.wav,{label},{on},{off}" for label, on, off in SCENES["a/20240501_053000.wav"][:2]]
    (field / "marks.csv").write_text("\n".join(["file,label,onset,offset", *rows]))
    hits = ag.search(ag.load(model), "marks.csv", "field", top=2)
    assert_found([hit for hit in hits if hit.label == "low"], [("field/a/20240501_053000.wav", t) for t in (1, 7)])
    assert [hit.label for hit in hits].count("high") == 2


@pytest.mark.parametrize("node", [None, "stem"])
def test_a_store_gives_the_hits_of_its_folder_and_embeds_once(model, field, node, monkeypatch):
    graph = ag.load(model)
    wanted = ag.search(graph, "call.wav", "field", top=6)
    store = ag.extract(graph, "field", "store", node=node, workers=1)
    shutil.rmtree("field")
    monkeypatch.setattr(shards, "STEP_SAMPLES", 50_000)
    first = ag.search(graph, "call.wav", store.folder, top=6)
    assert [(hit.onset, hit.file[-7:]) for hit in first] == [(hit.onset, hit.file[-7:]) for hit in wanted]
    np.testing.assert_allclose([hit.score for hit in first], [hit.score for hit in wanted], atol=2e-3)

    monkeypatch.setattr(shards, "_carried_on", None)
    assert ag.search(graph, "call.wav", store.folder, top=6) == first


def test_a_store_is_never_searched_with_other_weights(model, field):
    graph = ag.load(model)
    late, early = (ag.extract(graph, "field", name, node=name, workers=1).folder for name in ("stem", "frontend"))
    before = ag.search(graph, "call.wav", early, top=6)
    next(graph.nodes["stem"].parameters()).data.mul_(-1)
    with pytest.raises(ag.AudiographError, match="other weights"):
        ag.search(graph, "call.wav", late)
    after = ag.search(graph, "call.wav", early, top=6)
    assert after != before
    assert [hit.onset for hit in after] == [hit.onset for hit in ag.search(graph, "call.wav", "field", top=6)]
    assert len(list((early / ".search").iterdir())) == 1


def test_shards_and_blocks_of_any_size(model, field, monkeypatch):
    monkeypatch.setattr(shards, "_SHARD_RECORDINGS", 2)
    wanted = ag.search(ag.load(model), MARKED, "field", top=3)
    assert_found(wanted, HIGH)
    monkeypatch.setattr(shards, "_MAPPED_BYTES", 5000)
    assert_found(ag.search(ag.load(model), MARKED, "field", top=3), [(hit.file, hit.onset) for hit in wanted], 0)


def test_exported_models_and_pipelines_without_a_head(model, field):
    ag.export(ag.load(model), "model.onnx")
    for pipeline in ("model.onnx", "features"):
        assert_found(ag.search(ag.load(pipeline), MARKED, "field", top=3), HIGH, 0.15)


def test_yamnet_finds_a_call_where_it_is(field, data):
    pytest.importorskip("ai_edge_litert")
    model = {"type": "tflite_model", "path": str(data.parent / "models" / "yamnet.tflite"), "window": "975ms"}
    model |= {"hop": "240ms", "output": "tower0/network/layer28/reduce_mean"}
    graph = ag.load({"nodes": {"audio": {"type": "file"}, "yamnet": model}})
    bark = ag.read_audio(data / "esc50/audio/1-100032-A-0.opus", 16000)
    loudest = int(np.abs(bark).argmax())
    bark = bark[loudest - 1600 : loudest + 4800]
    rain = np.tile(ag.read_audio(data / "esc50/audio/1-17367-A-10.opus", 16000), 6) / 4
    for onset in (3.1, 12.4, 25.0):
        rain[int(onset * 16000) :][: len(bark)] += bark / 2
    helpers.write(field / "rain.wav", rain)
    assert_found(
        ag.search(graph, "rain.wav@3.1-3.5", "rain.wav", top=3), [("rain.wav", t) for t in (3.1, 12.4, 25)], 0.25
    )


def test_a_damaged_file_is_named_and_the_rest_is_searched(model, field, cli):
    (field / "field/b/broken.wav").write_bytes(b"nothing")
    done = cli("search", model, "call.wav", "field", "--top", 3)
    assert (done.returncode, "broken.wav" in done.stderr, done.stdout.count(" call ")) == (1, True, 3)


@pytest.mark.parametrize(
    ("example", "options", "problem"),
    [
        ("call.wav@2-1", {}, "must end after"),
        ("call.wav@1:02-1:03", {}, "in seconds"),
        ("call.wav@20-21", {}, "lasts 2.5 s"),
        ("call.wav@0.1-0.5", {}, "silent"),
        ("gone.wav@0-1", {}, "could not be read"),
        ("call.wav", {"node": "stme"}, "stem"),
        ("call.wav", {"top": 0}, "--top"),
        ("call.wav", {"out": "hits.wav"}, r"\.csv"),
    ],
)
def test_mistakes_are_named(model, field, example, options, problem):
    with pytest.raises(ag.AudiographError, match=problem):
        ag.search(ag.load(model), example, "field", **options)


def test_random_weights_are_refused(tiny, field):
    with pytest.raises(ag.AudiographError, match="no weights"):
        ag.search(ag.load(tiny), "call.wav", "field")


@given(st.lists(st.integers(1, 12), min_size=1, max_size=4), st.integers(1, 5), st.integers(0, 6))
def test_one_product_a_frame_gives_the_product_of_whitened_stretches(lengths, count, reach):
    random, window = np.random.default_rng(0), Window(count, reach)
    sample, frames = (random.normal(1, 2, (rows, 5)).astype(np.float32) for rows in (40, sum(lengths)))
    whitening, query = Whitening(sample, sample.mean(0), [5]), random.normal(size=5).astype(np.float32)
    covariance = np.cov(sample.T, bias=True)
    inverse = np.linalg.inv(covariance + 10 * np.trace(covariance) / 5 * np.eye(5))
    ends = np.cumsum(lengths)
    vectors = np.array(
        [window.vector(own, n, whitening.mean) for own in np.split(frames, ends) for n in range(len(own))]
    )
    products = (frames - whitening.mean) @ whitening.weights(query)
    found = window.along(products, list(map(slice, ends - lengths, ends, strict=True)))
    np.testing.assert_allclose(found, vectors @ inverse @ query, atol=1e-5)
    np.testing.assert_allclose(whitening.lengths(vectors) ** 2, (vectors @ inverse * vectors).sum(1), atol=1e-5)
