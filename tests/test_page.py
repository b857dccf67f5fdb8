"""The live page, in a real browser."""

import csv
import itertools
import signal

import httpx
import numpy as np
import onnx
import pytest

import helpers
from pages import serving

pytestmark = pytest.mark.xdist_group("serve")


@pytest.fixture(scope="module")
def address(model):
    with serving(model) as address:
        yield address


def saved(page):
    return helpers.events_in(page.saved("save", "events.jsonl"))


def pitch(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def test_events_stay_through_stopping_and_a_reload_until_they_are_cleared(page, address):
    page.open(address, "2 labels")
    page.part("listen").click()
    page.execute_script("listen.dispatchEvent(new MouseEvent('click', { detail: 2 }))")  # a double click's second half
    page.shows("events", r"high\n.* s ·")
    assert page.part("status").text == "Listening to the microphone." and page.shades("features") > 100
    next(row for row in page.parts("#events button") if row.text.startswith("high")).click()
    assert pitch(*page.last_played()) == pytest.approx(3000, rel=0.06)
    page.shows("heard", "high at 0:0")
    page.part("listen").click()
    page.shows("status", "Heard 0:")
    assert page.execute_script("return microphones.map(each => each.active)") == [False]
    first = saved(page)
    page.part("listen").click()
    page.shows("count", rf"\b({len(first) + 1}|{len(first) + 2}) events")
    page.refresh()
    page.shows("status", "2 labels")
    assert len(after := saved(page)) > len(first) and after[: len(first)] == first
    assert "now" not in page.part("events").text and list(first[0]) == "file label onset offset score time".split()
    page.part("clear").click()
    page.switch_to.alert.accept()
    page.shows("count", "No events")
    page.refresh()
    page.shows("status", "2 labels")
    assert not page.parts("#events li") and not page.part("save").is_enabled()


def test_it_says_when_the_server_hangs_or_goes_and_then_takes_the_next_ones_labels(page, exported, tmp_path):
    other = onnx.load(exported)
    for entry in other.metadata_props:
        entry.value = entry.value.replace('"high"', '"<b>up</b>"').replace('"low"', '"down"')
    onnx.save(other, tmp_path / "other.onnx")
    with serving(exported) as address:
        page.open(address, "2 labels")
        page.part("listen").click()
        page.shows("events", "now")
        address.process.send_signal(signal.SIGSTOP)
        page.shows("status", "does not answer")
        helpers.until(lambda: "now" not in page.part("events").text, 5)
        address.process.kill()
    before = saved(page)
    with serving(tmp_path / "other.onnx", "--port", address.partition(":")[2]):
        page.shows("events", "<b>up</b>")
        assert page.texts("#scores button") == ["<b>up</b>", "down"] and page.shades("features") > 100
        assert saved(page)[: len(before)] == before
    page.shows("status", "lost")
    page.execute_script("microphones[0].getTracks()[0].dispatchEvent(new Event('ended'))")
    page.shows("status", "The microphone is gone")
    assert page.part("listen").text == "Listen"


def test_files_of_any_format_that_are_opened_together_give_the_events_of_an_upload(page, address, tmp_path):
    scene = helpers.scene(rate=44100)
    formats = {"a.aiff": None, "b.caf": None, "c.wav": "IMA_ADPCM", "d.ogg": None, "e.mp3": None, "f.flac": None}
    paths = [helpers.write(tmp_path / name, scene, 44100, subtype=kind) for name, kind in formats.items()]
    for count in (3, 8):  # only the last channel sounds
        channels = np.pad(scene[:, None] * count, [(0, 0), (count - 1, 0)])
        paths.append(helpers.write(tmp_path / f"{count} channels.wav", channels, 44100, subtype="FLOAT"))
    (notes := tmp_path / "notes.txt").write_text("no audio at all")
    page.open(address, "2 labels")
    page.choose(paths[0], notes)
    page.choose(*paths[1:])
    page.shows("heard", paths[-1].name)
    page.shows("status", r"Heard 0:04\.0, with 3 events")
    wanted = []
    for path in paths:
        url = httpx.URL(f"http://{address}/detect", params={"name": path.name})
        wanted += httpx.post(url, content=path.read_bytes(), trust_env=False).json()["events"]
    assert saved(page) == wanted and len(wanted) == 3 * len(paths)
    assert page.texts("#notices span")[0].startswith("notes.txt: it is no audio file")


def test_a_long_file_is_heard_whole_and_its_events_are_played_filtered_and_saved(page, address, cli, model, tmp_path):
    audio = np.tile(helpers.scene(), 150)[:-100]  # 599.99 s
    path = helpers.write(tmp_path / "=a,b_20240501_053000Z.wav", audio)
    cli("run", model, path, "--out", tmp_path / "run.csv")
    page.open(address, "2 labels")
    page.execute_script("""window.shares = [];
        new MutationObserver(() => shares.push(progress.value)).observe(progress, { attributes: true })""")
    page.choose(path)
    page.shows("status", r"Heard 10:00\.0, with 450 events")
    assert len({share for share in page.execute_script("return shares") if 0 < share < 1}) > 10
    assert page.execute_script("return played") == []

    found = list(csv.DictReader(page.saved("csv", "events.csv").splitlines()))
    wanted = list(csv.DictReader((tmp_path / "run.csv").open()))
    assert {row["file"] for row in found} == {f"'{path.name}"} and found[0]["time"].startswith("2024-05-01T05:30:00")
    for column, kind in {"label": str, "onset": float, "offset": float, "score": float, "time": str}.items():
        assert [kind(row[column]) for row in found] == [kind(row[column]) for row in wanted]

    page.shows("more", "250 not shown")
    page.part("more").click()
    assert len(page.parts("#events li")) == 450
    page.part("filter").send_keys("HIGH")
    page.shows("count", "150 of 450 events")
    page.parts("#events button")[100].click()
    page.shows("heard", r"high at 6:4[12]\.")
    assert pitch(*page.last_played()) == pytest.approx(3000, rel=0.06) and len(saved(page)) == 150

    page.refresh()
    page.shows("status", "2 labels")
    page.choose(path)
    page.shows("status", "Heard 10:00")
    page.shows("count", "^450 events")


def test_on_plain_http_it_takes_the_token_as_written_and_files_but_no_microphone(page, exported, wav):
    with serving(exported, "--token", "a+b/ü=&%", "--allow-host", "plain.test") as address:
        address = address.replace("127.0.0.1", "plain.test")
        page.open(address, "needs a token")
        page.open(address, "token .* is wrong", "a")
        assert float(page.part("listen").value_of_css_property("opacity")) < 0.5
        page.open(address, "2 labels", "a+b/ü=&%")
        page.part("listen").click()
        page.shows("status", "only to pages on localhost or HTTPS")
        page.choose(wav)
        page.shows("status", "with 3 events")


@pytest.mark.parametrize("size", [(360, 700), (780, 340)], ids=["upright", "sideways"])
def test_it_fits_a_phone(page, address, wav, size):
    page.resize(*size)
    page.open(address, "2 labels")
    page.choose(wav)
    page.shows("status", "with 3 events")
    assert page.fits("listen", "choose", "features", "scores")


def test_the_spectrogram_agrees_with_numpys_fft(page, address):
    samples = np.random.default_rng(0).normal(0, 0.1, 512)
    page.open(address, "2 labels")
    script = "return import('/page/spectrogram.js').then(({ column }) => [...column(arguments[0], 16000, 255, 257)])"
    powers = np.abs(np.fft.rfft(samples * np.hanning(513)[:-1])) ** 2
    edges = np.arange(257) ** 2 // 256
    wanted = [powers[low : max(low + 1, high)].max() for low, high in itertools.pairwise(edges)]
    np.testing.assert_allclose(page.execute_script(script, samples.tolist()), 10 * np.log10(wanted), atol=0.01)


def test_old_audio_is_forgotten_but_not_that_of_events(page, address):
    page.open(address, "2 labels")
    script = """return import('/page/recording.js').then(({ Recording, forgetOldAudio }) => {
        const recording = new Recording({ id: 'long', rate: 192000 }), second = new Int16Array(192000);
        for (let count = 0; count < 400; count++) recording.addAudio(second);
        forgetOldAudio(() => [{ onset: 10, offset: 11 }]);
        return [recording.bytes <= 2 ** 27, ...[5, 9, 12, 20, 399].map((time) => recording.has(time))];
    })"""
    assert page.execute_script(script) == [True, False, True, True, False, True]
