import numpy as np

import audiograph as ag
from audiograph.testing import check_node


def test_the_frontend_keeps_the_contract():
    check_node("mel_over_noise")


def test_a_steady_hum_drops_out_and_a_click_stands_out():
    audio = 0.3 * np.sin(2 * np.pi * 200 * np.arange(160_000) / 16000)
    audio[150_000] = 1
    frames = ag.load("over_noise")(audio[None], outputs=["frontend"])["frontend"].row(0)
    assert frames[900].max() < 0.1
    assert frames[937].mean() > 5


def test_subtitles(tmp_path):
    settings = {"audio.type": "synth", "audio.sounds": "tone", "events.on": 0, "events.labels": "Rain"}
    ag.run(ag.load("detect", settings), out=tmp_path / "x.vtt")
    assert (tmp_path / "x.vtt").read_text() == "WEBVTT\n\n00:00:00.000 --> 00:00:06.000\n[Rain]\n"
