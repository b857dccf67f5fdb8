import csv
import json
import shutil
import subprocess
import sys
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import matplotlib.image
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audiograph as ag
import helpers
from audiograph.data.coverage import Stretch, add_coverage, read_coverage
from audiograph.jobs.coverage import Coverage
from audiograph.jobs.drive import Result


@pytest.fixture
def sites(tmp_path, monkeypatch):
    """The pond has three beeps at 5 and none at 7. The wood has one on each side of midnight."""
    monkeypatch.chdir(tmp_path)
    helpers.write(tmp_path / "field/pond/20240501_053000.wav", helpers.scene())
    helpers.write(tmp_path / "field/pond/20240501_070000.wav", helpers.scene([]))
    helpers.write(tmp_path / "field/wood/20240501_235958.wav", helpers.scene([("low", 0.5, 1.1), ("low", 2.8, 3.4)]))
    return tmp_path


def counts(rows, *by):
    return {tuple(row[name] for name in by): row["count"] for row in rows if row["count"] is not None}


BY_HOUR = {("field/pond", 5): 3, ("field/pond", 7): 0, ("field/wood", 23): 1, ("field/wood", 0): 1}


@pytest.mark.parametrize("out", ["events.csv", "events.jsonl", "tables/", "jsonl=tables/"])
def test_a_silent_hour_is_zero_and_one_not_recorded_is_empty(model, sites, cli, out):
    ag.run(ag.load(model), ["field"], out=out)
    shutil.rmtree("field")
    assert cli("summary", out.rpartition("=")[2], "--by", "folder,hour", "--out", "counts.csv").returncode == 0
    with (sites / "counts.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2 * 24
    assert {(row["folder"], int(row["hour"])): int(row["count"]) for row in rows if row["count"]} == BY_HOUR
    assert [float(row["recorded_seconds"]) for row in rows if row["count"]] == [4, 4, 2, 2]


def test_labels_files_days_and_durations(model, sites):
    ag.run(ag.load(model), ["field"], out="events.jsonl", onsets=True)
    rows = ag.summary("events.jsonl")
    assert counts(rows, "label") == {("high",): 1, ("low",): 4}
    assert rows[1]["seconds"] == pytest.approx(2.4, abs=0.4)
    assert [row["count"] for row in ag.summary("events.jsonl", by="file")] == [3, 0, 2]
    days = ag.summary("events.jsonl", by=["folder", "day"], labels=["LOW"])
    assert [(row["day"].day, row["count"]) for row in days] == [(1, 2), (2, None), (1, 1), (2, 1)]


def test_verdicts_count_also_after_a_spreadsheet_saved_them(model, sites):
    ag.run(ag.load(model), ["field"], out="events.csv")
    lines = (sites / "events.csv").read_text().splitlines()
    verdicts = ["Verdict", "No", "frog", "", "yes", "n"]
    text = "\n".join(f"{line.replace(',', ';')};{verdict}" for line, verdict in zip(lines, verdicts, strict=True))
    (sites / "events.csv").write_text(f"My survey\n\n{text}\n", encoding="utf-8-sig")
    assert counts(ag.summary("events.csv"), "label") == {("frog",): 1, ("low",): 2}
    assert counts(ag.summary("events.csv", by="hour"), "hour") == {(0,): 0, (5,): 2, (7,): 0, (23,): 1}
    assert counts(ag.summary("events.csv", min_score=2), "label") == {("frog",): 1, ("low",): 1}


@pytest.mark.parametrize("out", ["events.csv", "raven=events.txt"])
def test_what_was_recorded_is_never_guessed(model, sites, cli, out):
    ag.run(ag.load(model), ["field"], out=out)
    copy = shutil.copy(out.rpartition("=")[2], f"copy{out[-4:]}")
    assert "--recordings" in cli("summary", copy, "--by", "hour").stderr
    rows = ag.summary(copy, by="hour")
    assert [(row["hour"], row["recorded_seconds"]) for row in rows] == [(0, None), (5, None), (23, None)]
    assert counts(ag.summary(copy, by="folder,hour", recordings="field"), "folder", "hour") == BY_HOUR
    with pytest.raises(ag.AudiographError, match="not among the --recordings"):
        ag.summary(copy, recordings="field/pond")


def test_a_table_that_is_replaced_loses_its_notes(model, sites):
    graph = ag.load(model)
    ag.run(graph, ["field"], out="events.csv")
    shutil.copy("events.csv", "all.csv")
    ag.run(graph, ["field/wood"], out="events.csv")
    assert counts(ag.summary("events.csv", by="hour"), "hour") == {(0,): 1, (23,): 1}
    shutil.copy("all.csv", "events.csv")
    assert {row["recorded_seconds"] for row in ag.summary("events.csv", by="hour")} == {None}


def test_an_unreadable_file_was_not_recorded(model, sites):
    (sites / "field/pond/20240501_090000.wav").write_bytes(b"nothing")
    assert ag.run(ag.load(model), ["field"], out="events.csv")
    assert counts(ag.summary("events.csv", by="folder,hour"), "folder", "hour") == BY_HOUR


def test_live_runs_add_to_what_was_recorded(model, tmp_path):
    wav = helpers.write(tmp_path / "20240501_053000.wav", helpers.scene([("low", 0.1, 0.4)], 0.7))
    for _ in range(2):
        ag.run(ag.load(model), [wav], out=tmp_path / "log.jsonl", realtime=True)
    stretches = read_coverage(tmp_path / "log.jsonl")
    assert (sum(each.seconds for each in stretches), sum(each.events for each in stretches)) == (pytest.approx(1.4), 2)


def test_a_live_log_knows_of_an_outage_a_kill_and_a_rotation(tmp_path):
    log, start = tmp_path / "log.jsonl", datetime(2024, 5, 1, 4, 30, tzinfo=UTC)

    class Interrupted(ag.Recording):
        def _start_for(self, seconds):
            return start + timedelta(hours=2 * (seconds > 3000))

    recording, coverage = Interrupted("door", None, live=True), Coverage(log, ["events"], live=True)
    log.touch()
    for second in range(5, 7200, 5):
        events = [ag.Event("bell", second - 2, second - 1, 1)] * (second in (100, 6000))
        with log.open("a") as file:
            file.writelines(json.dumps({"file": "door", **recording.fields(event)}) + "\n" for event in events)
        coverage.note(Result(recording, {"events": ag.Events([([], events)])}, heard=second))
    with log.open("a") as file:
        file.write('{"file": "do')
    assert counts(ag.summary(log, by="hour"), "hour") == {(4,): 1, (5,): 0, (7,): 0, (8,): 1}
    log.write_text(log.read_text().splitlines()[1])
    assert counts(ag.summary(log, by="hour"), "hour") == {(8,): 1}


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 3 * 1440), st.integers(1, 300)), min_size=1, max_size=4),
    st.sampled_from(["Europe/Berlin", "Asia/Kathmandu", "UTC"]),
)
def test_recorded_time_is_that_of_a_count_by_the_minute(tmp_path_factory, spans, zone):
    table, first = tmp_path_factory.mktemp("table") / "events.csv", datetime(2024, 10, 26, tzinfo=UTC)
    table.write_text("file,label,onset,offset,score,time\n")  # Berlin's clocks go back on the 27th
    starts = [(first + timedelta(minutes=start), length) for start, length in spans]
    add_coverage(table, [Stretch(f"{n}.wav", start, 60 * length) for n, (start, length) in enumerate(starts)])
    minutes = [(start + timedelta(minutes=n)).astimezone(ZoneInfo(zone)) for start, own in starts for n in range(own)]
    rows = ag.summary(table, by="day,hour", timezone=zone)
    found = {(row["day"], row["hour"]): row["recorded_seconds"] / 60 for row in rows if row["count"] == 0}
    assert found == Counter((minute.date(), minute.hour) for minute in minutes)


def test_times_that_cannot_be_compared_are_refused(tmp_path):
    table, header = tmp_path / "events.csv", "file,label,onset,offset,time\n"
    table.write_text(header + "a.wav,x,0,1,2024-05-01T23:30:00Z\nb.wav,x,0,1,2024-05-02T01:40:00\n")
    with pytest.raises(ag.AudiographError, match="--timezone"):
        ag.summary(table, by="hour")
    assert counts(ag.summary(table, by="day,hour", timezone="+02:00"), "day", "hour") == {(date(2024, 5, 2), 1): 2}
    for row, problem in (("a.wav,x,0,1,", "known start"), ("a.wav,x,0,1,01.05.24", "events.csv:2")):
        table.write_text(header + row)
        with pytest.raises(ag.AudiographError, match=problem):
            ag.summary(table, by="day")
    with pytest.raises(ag.AudiographError, match="hour"):
        ag.summary(table, by="hours")


def test_a_heat_map_and_no_torch_and_no_lost_table(model, sites):
    ag.run(ag.load(model), ["field"], out="events.csv")
    for name, by in enumerate(("label", "folder,day", "folder,hour")):
        ag.summary("events.csv", by=by, out=f"{name}.png")
        assert len(np.unique(matplotlib.image.imread(f"{name}.png"))) > 20
    (sites / "mine.csv").write_text("file,label\na.wav,dog\n")
    for out in ("events.csv", "mine.csv"):
        with pytest.raises(ag.AudiographError, match="Choose another"):
            ag.summary("events.csv", out=out)
    code = "import sys, audiograph as ag; ag.summary('events.csv', out='c.csv'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
