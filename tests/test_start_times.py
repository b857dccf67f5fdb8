"""The time of day of a file's events."""

import struct
from datetime import datetime

import numpy as np
import pytest

import audiograph as ag
import helpers
from audiograph_sources.file import File


def time_of(path, onset=0.0, **options):
    [recording] = File(File.Config(**options)).recordings([str(path)])
    return ag.Event("x", onset, onset + 1, 1.0).fields(start=recording.start).get("time")


def with_chunk(path, name, content, samples=100, **options):
    helpers.write(path, np.zeros(samples), **options)
    path.write_bytes(path.read_bytes() + name + struct.pack("<I", len(content)) + content)
    return path


@pytest.mark.parametrize(
    ("name", "time"),
    [
        *(
            (name, "2024-05-01T05:30:00.000")
            for name in (
                "20240501_053000",
                "20240501_053000T",
                "20240501_053000-0001",
                "20240501_053000-0000",
                "20240501_053000-02",
                "20240501_053000_Zoo",
                "20240501_053000_-12dB",
                "20240501_053000_-05.1234_+120.1",
                "d20240501_t053000",
                "SM3_0+1_20240501$053000",
                "20240501053000",
                "2024_05_01_05_30_00",
                "2024-05-01-birdnet-05:30:00",
                "2024-05-01-birdnet-RTSP_1-05:30:00",
                "20240501_dawn_053000",
                "Audio 2024-05-01 at 05.30.00",
                "Recording 2024-05-01 at 5.30.00\u202fAM",
                "2024-05-01_05h30m00s",
                "20240501T0530",
                "240501_053000_Tr1",
                "5678.240501053000",
            )
        ),
        ("Recording 2024-05-01 at 5.30.00 PM", "2024-05-01T17:30:00.000"),
        ("20240501_053000.250", "2024-05-01T05:30:00.250"),
        ("2024-05-01T05:30:00+02:00", "2024-05-01T03:30:00.000Z"),
        ("20240501T053000+02", "2024-05-01T03:30:00.000Z"),
        ("20240501T053000+0545_REC", "2024-04-30T23:45:00.000Z"),
        ("20240501_053000_UTC+2", "2024-05-01T03:30:00.000Z"),
        ("Swift_20240501_053000_-0400", "2024-05-01T09:30:00.000Z"),
        ("20240501_053000-0400", "2024-05-01T09:30:00.000Z"),
        ("20240501T053000-04", "2024-05-01T09:30:00.000Z"),
        ("PXL_20240501_053000250", "2024-05-01T05:30:00.250"),
        ("20240501T053000.250000+0200", "2024-05-01T03:30:00.250Z"),
        ("S20240501T053000250000+1000_E20240501T063000250000+1000_-27.3+153.1", "2024-04-30T19:30:00.250Z"),
        ("2024-05-01T05_30_00+05_30", "2024-05-01T00:00:00.000Z"),
        ("20240501_SN_001234_053000", None),
        ("20240501T053000Z", "2024-05-01T05:30:00.000Z"),
        ("2024-05-01-05-30-00-UTC", "2024-05-01T05:30:00.000Z"),
        (f"{1714541400:X}", "2024-05-01T05:30:00.000Z"),
        *((name, None) for name in ("20240501_0001", "20241301_053000", "1-100032-A-0", "61234567", "010524_053000")),
    ],
)
def test_names(tmp_path, name, time):
    assert time_of(tmp_path / f"{name}.WAV") == time


def wamd(timestamp):
    fields = [(0, b"\1\0"), (1, b"SM4"), (0xFFFF, b"\0"), (5, timestamp)]
    return b"".join(struct.pack("<HI", field, len(value)) + value for field, value in fields)


@pytest.mark.parametrize("format", ["WAV", "RF64"])
@pytest.mark.parametrize(
    ("chunk", "content", "time"),
    [
        (b"guan", b"GUANO|Version: 1.0\nTimestamp: 2024-05-01 05:30:00+10:00\n", "2024-04-30T19:30:00.000Z"),
        (b"guan", b"GUANO|Version:1.0\r\nTimestamp:2024-05-01T05:30:00.5-4:00\r\n", "2024-05-01T09:30:00.500Z"),
        (b"guan", b"GUANO|Version: 1.0\nTimestamp: 2024-05-01T05:30:00\0", "2024-05-01T05:30:00.000"),
        (b"guan", b"GUANO|Version: 1.0\nTimestamp: unknown to this recorder", "2020-01-01T00:00:00.000"),
        (b"wamd", wamd(b"2024-05-01 05:30:00-05:00"), "2024-05-01T10:30:00.000Z"),
        (b"LIST", b"INFOICMT@\0\0\0Recorded at 05:30:00 01/05/2024 (UTC-3:30) by", "2024-05-01T09:00:00.000Z"),
        (b"LIST", b"INFOICMT@\0\0\0Recorded at 05:30:00 01/05/2024 (UTC+1) by", "2024-05-01T04:30:00.000Z"),
        (b"LIST", b"INFOICMT@\0\0\0Recorded at 05:30:00 01/05/2024 (UTC) by", "2024-05-01T05:30:00.000Z"),
    ],
)
def test_a_header_comes_before_the_name(tmp_path, format, chunk, content, time):
    assert time_of(with_chunk(tmp_path / "20200101_000000.wav", chunk, content, format=format)) == time


def test_broadcast_wave(tmp_path, wav):
    fields = "-metadata", "origination_date=2024:05:01", "-metadata", "origination_time=05-30-00"
    for name in ("take.wav", "20240501_053000+1000.wav"):
        helpers.ffmpeg("-i", wav, "-write_bext", 1, *fields, tmp_path / name)
    helpers.ffmpeg("-i", wav, "-write_bext", 1, tmp_path / "blank.wav")
    assert time_of(tmp_path / "take.wav") == "2024-05-01T05:30:00.000"
    assert time_of(tmp_path / "20240501_053000+1000.wav") == "2024-04-30T19:30:00.000Z"
    assert time_of(tmp_path / "blank.wav") is None


def test_the_users_zone_is_for_times_that_state_none(tmp_path, caplog):
    assert time_of(tmp_path / "20240101_053000.wav", timezone="Europe/Berlin") == "2024-01-01T04:30:00.000Z"
    assert time_of(tmp_path / "20240501_053000Z.wav", timezone="Europe/Berlin") == "2024-05-01T05:30:00.000Z"
    assert time_of(tmp_path / "20240331_013000.wav", 7200, timezone="Europe/Berlin") == "2024-03-31T02:30:00.000Z"
    assert time_of(tmp_path / "20241027_023000.wav", timezone="Europe/Berlin") == "2024-10-27T02:30:00.000"
    assert "the clocks changed" in caplog.text


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ([], "2024-05-01T05:30:00"),
        (["--timezone", "-04:00"], "2024-05-01T09:30:00Z"),
        (["--set", "audio.timezone=+0200"], "2024-05-01T03:30:00Z"),
        (["--set", "audio.timezone=+02:00"], "2024-05-01T03:30:00Z"),
    ],
)
def test_run_writes_the_time(tmp_path, cli, model, options, start):
    path = helpers.write(tmp_path / "20240501_053000.wav", helpers.scene())
    event = helpers.events_in(cli("run", model, path, "--format", "jsonl", *options).stdout)[0]
    passed = datetime.fromisoformat(event["time"]) - datetime.fromisoformat(start)
    assert passed.total_seconds() == pytest.approx(event["onset"], abs=0.001)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "+25:00", "../x", "Europe"])
def test_an_unknown_zone_is_refused(cli, model, wav, zone):
    done = cli("run", model, wav, "--timezone", zone)
    assert done.returncode == 2 and "Europe/Berlin" in done.stderr


def test_a_header_from_a_clock_that_was_never_set_gives_way_to_the_name(tmp_path):
    path = with_chunk(tmp_path / "20240501_053000.wav", b"bext", bytes(320) + b"1970-01-0100:00:00" + bytes(264))
    assert time_of(path) == "2024-05-01T05:30:00.000"
