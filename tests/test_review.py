"""Reviewing a table: the audio of its events, the verdicts in its file, and the page."""

import csv
import io

import httpx
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

import audiograph as ag
import helpers
from audiograph.data.audio.stretch import read_stretch
from audiograph.data.table_edit import EditedColumn
from audiograph.jobs.output_files import OutputFiles
from audiograph.serve.verdicts import Verdicts
from audiograph_sinks.tables import Csv
from pages import serving

TABLE = """file,label,onset,offset,score
a.wav,low,0.5,1.1,0.55
a.wav,<i>high</i>,2.0,2.5,0.9
b.mp3,low,3.4,4.0,0.8
b.mp3,low,2.0,2.5,0.2
"""


@pytest.fixture
def table(tmp_path):
    for name in ("a.wav", "b.mp3"):
        helpers.write(tmp_path / name, helpers.scene(seconds=6, rate=44100), 44100)
    (tmp_path / "hits.csv").write_text(TABLE)
    return tmp_path / "hits.csv"


def give(path, *verdicts, **columns):
    table = Verdicts(ag.Dataset(path, columns))
    return [table.give(entry.hit, verdict) for entry, verdict in zip(table.entries(), verdicts, strict=False)]


def verdicts_in(path):
    return [row.get("verdict") for row in csv.DictReader(io.StringIO(path.read_text()))]


@pytest.mark.parametrize("name", ["x.wav", "x.flac", "x.aiff", "x.mp3", "x.ogg", "xT.WAV"])
@pytest.mark.parametrize(("start", "end", "channel"), [(0, 1, None), (1.7, 3.2, 2), (3.5, 9, None)])
def test_a_stretch_is_that_part_of_the_whole_file(tmp_path, name, start, end, channel):
    audio = np.stack([helpers.scene(rate=44100, seed=seed) for seed in (0, 1)], 1)
    path = helpers.write(tmp_path / name, audio, 44100)
    samples, rate = read_stretch(path, start, end, channel)
    assert rate == 44100
    np.testing.assert_array_equal(samples, ag.read_audio(path, rate, channel)[round(start * rate) : round(end * rate)])
    with pytest.raises(ag.InputError, match="it ends at 4"):
        read_stretch(path, 5, 6)


@pytest.mark.parametrize(
    ("name", "format"), [("x.csv", "csv"), ("x.jsonl", "jsonl"), ("x.tsv", "dcase"), ("x.txt", "raven")]
)
def test_a_dataset_obeys_the_verdicts_on_each_table_that_run_writes(cli, model, wav, name, format):
    cli("run", model, wav, "--out", path := wav.with_name(name), "--format", format)
    assert give(path, "no", '=a "b", c') == ["no", '=a "b", c']
    (clip,) = ag.read_dataset(path)
    assert [(mark.label, round(mark.onset)) for mark in clip.marks] == [('=a "b", c', 2)]
    assert [(mark.label, round(mark.offset)) for mark in clip.unknown] == [("low", 4)]
    assert give(path, "yes", "", "Y") == ["yes", "", "yes"]
    assert [mark.label for mark in ag.read_dataset(path)[0].marks] == ["low", "low"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spreadsheets_table_changes_only_by_its_verdicts(table, encoding):
    rows = [
        "Nächte, 2024",
        "",
        "File;Label;Start;End;Notes{}",
        '"a.wav";Käuzchen;0,5;1,1;"x;\r\ny"{}',
        ";;;;",
        "a.wav;Eule;2;3{}",
    ]
    text = "\r\n".join(rows)
    table.write_bytes(text.format("", "", "").encode(encoding))
    table.chmod(0o640)
    give(table, "yes", "a;b")
    assert table.read_bytes() == text.format(";verdict", ";yes", ';;"a;b"').encode(encoding)
    assert table.stat().st_mode & 0o777 == 0o640


@settings(max_examples=60)
@given(st.lists(st.text('ab"; \t|\n', max_size=6), min_size=2, max_size=2), st.sampled_from(",;\t"), st.integers(0, 1))
def test_an_edit_agrees_with_pythons_csv(tmp_path, notes, separator, row):
    notes = [note if note.count(separator) < 2 else "" for note in notes]  # the reader takes more for an open quote
    rows = [["onset", "notes", "correct", "offset"], *([str(n), note, "", "9"] for n, note in enumerate(notes))]
    with (path := tmp_path / "x.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    lines = [2, 3 + notes[0].count("\n")]
    EditedColumn(path, ["verdict", "correct"], lines).write({lines[row]: 'x"y'})
    rows[1 + row][2] = 'x"y'
    with path.open(newline="") as file:
        assert list(csv.reader(file, delimiter=separator)) == rows


def test_edits_made_meanwhile_are_kept(table):
    verdicts = Verdicts(ag.Dataset(table))
    first, second, *_ = verdicts.entries()
    header, _, *rest = TABLE.splitlines(keepends=True)
    table.write_text("".join([header, *rest[::-1], "a.wav,new,5,6,1\n"]))
    verdicts.give(second.hit, "yes")
    assert verdicts_in(table) == ["", "", "yes", ""]
    with pytest.raises(ag.AudiographError, match="no longer has this event"):
        verdicts.give(first.hit, "no")


def test_tables_that_cannot_take_verdicts_are_refused(cli, table):
    (track := table.with_name("a.txt")).write_text("0.5\t1.1\tlow, or so\n2\t3\thigh\n")
    (untimed := table.with_name("clips.csv")).write_text("file,label\na.wav,low\n")
    with OutputFiles(frozenset(), live=True, repeatable=False, overwrite=False).open(table, Csv):
        causes = {
            track: "no header",
            untimed: "no event with an onset",
            table: "still going",
            table.parent: "one table",
        }
        for path, cause in (causes | {table.with_name("gone.csv"): "gone.csv"}).items():
            done = cli("review", path, "--port", 0)
            assert done.returncode == 2 and cause in done.stderr, done.stderr
    assert "needs a secret" in cli("review", table, "--host", "0.0.0.0").stderr


@pytest.mark.xdist_group("serve")
def test_it_gives_only_the_tables_audio_behind_the_servers_guards(table):
    with serving(table, "--token", "sesame", command="review") as address:
        http = httpx.Client(base_url=f"http://{address}", trust_env=False, headers={"Authorization": "Bearer sesame"})
        row = f"/rows/{http.get('/rows').json()['rows'][1]['id']}"
        wanted = soundfile.read(table.with_name("a.wav"), dtype="float32")[0][22050:176400]
        np.testing.assert_array_equal(np.frombuffer(http.get(f"{row}/audio").content, "<f4"), wanted)
        assert {http.get(path).status_code for path in ("/a.wav", "/rows/a.wav/audio", "/page/%2e%2e/web.py")} == {404}
        for headers, status in (
            ({"Authorization": ""}, 401),
            ({"Origin": "http://a.test"}, 403),
            ({"Host": "a.test"}, 403),
        ):
            assert http.put(f"{row}/verdict", json={"verdict": "yes"}, headers=headers).status_code == status
            assert http.get(f"{row}/audio", headers=headers).status_code == status
        assert "printable" in http.put(f"{row}/verdict", json={"verdict": "a\nb"}).json()["detail"]
    assert table.read_text() == TABLE


@pytest.mark.xdist_group("serve")
def test_keys_give_verdicts_that_survive_a_kill(page, table):
    with serving(table, command="review") as address:
        page.open(address, "0 of 4 events")
        assert page.part("heard").text == "<i>high</i>?"
        helpers.until(lambda: page.shades("picture") > 100, 20)
        page.press("y")
        samples, rate = page.last_played()
        assert rate == 44100 and len(samples) == pytest.approx(1.2 * rate, abs=2)
        assert np.abs(np.fft.rfft(samples)).argmax() / 1.2 == pytest.approx(500, rel=0.06)
        page.press("nulyawn\nn")
        page.shows("status", "3 of 4 events reviewed. All are saved")
        address.process.kill()
        assert verdicts_in(table) == ["no", "yes", "yawn", ""]
        page.press("y")
        page.shows("notices", "The verdict was not saved")
        page.shows("status", "3 of 4")
    with serving(table, "--port", address.partition(":")[2], command="review"):
        page.press("n")
        page.shows("status", "4 of 4 events reviewed. All are saved")
        page.press(Keys.LEFT)
        page.shows("where", "3 of 4")
    assert verdicts_in(table) == ["no", "yes", "yawn", "no"]


@pytest.mark.xdist_group("serve")
def test_on_a_phone_it_filters_sorts_and_takes_verdicts_by_touch(page, table):
    def scores():
        return [text.split(" · ")[1] for text in page.texts("#events small")]

    def touch(name):
        box = page.execute_script("return arguments[0].getBoundingClientRect().toJSON()", page.part(name))
        for kind, points in (("touchStart", [{"x": box["x"] + 20, "y": box["y"] + 20}]), ("touchEnd", [])):
            page.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    with serving(table, command="review") as address:
        for size in ((780, 340), (360, 700)):
            page.resize(*size)
            page.open(address, "0 of 4 events")
            assert page.fits("picture", "yes", "no", "other", "play")
        touch("no")
        page.shows("status", "1 of 4 events reviewed. All are saved")
        assert scores() == ["90%", "80%", "55%", "20%"] and verdicts_in(table) == ["", "no", "", ""]
        Select(page.part("label")).select_by_visible_text("low")
        page.press("yyn")  # the border of `low` is then at 0.44
        page.shows("status", "3 of 3 events reviewed. All are saved")
        Select(page.part("order")).select_by_value("doubt")
        assert scores() == ["55%", "20%", "80%"]
