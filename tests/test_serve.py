import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from socket import create_connection

import httpx
import numpy as np
import pytest
import websockets
from websockets.client import ClientProtocol
from websockets.sync.client import connect
from websockets.uri import parse_uri

import audiograph as ag
import helpers

pytestmark = pytest.mark.xdist_group("serve")


@contextlib.contextmanager
def serving(model, *options, prelude=""):
    command = [sys.executable, "-c", f"{prelude}\nfrom audiograph.cli import main; main()", "serve", model, "--port", 0]
    with subprocess.Popen([*map(str, [*command, *options])], stderr=subprocess.PIPE) as process:
        try:
            address = next(found[1] for line in process.stderr if (found := re.search(r"http://(\S+)", line.decode())))
            helpers.until(lambda: httpx.get(f"http://{address}/health", trust_env=False, timeout=60).is_success)
            yield address
        finally:
            process.terminate()
        assert b"Traceback" not in process.communicate(timeout=30)[1]


@pytest.fixture(scope="module")
def address(model):
    with serving(model, "--streams", 6) as own:
        yield own


def client(address, query="", **options):
    return connect(f"ws://{address}/stream?{query}", sock=create_connection(address.split(":")), **options)


def http(address):
    return httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60)


def stream(address, audio, size=999, query=""):
    data = audio.tobytes()
    with client(address, f"encoding=f32le&{query}", max_queue=None) as socket:
        for start in range(0, len(data), size):
            socket.send(data[start : start + size])
        socket.send("end")
        return [json.loads(text) for text in socket]


def of(kind, messages):
    return [message for message in messages if message["type"] == kind]


def test_the_example_client_and_an_upload_give_the_events_of_run(address, tmp_path, offline):
    path = helpers.write(tmp_path / "x.flac", np.stack([helpers.scene(rate=48000)] * 2, 1), 48000)
    example = [
        sys.executable,
        Path(__file__).parents[1] / "examples" / "stream_client.py",
        path,
        f"ws://{address}/stream",
    ]
    done = subprocess.run(example, capture_output=True, env=os.environ | {"no_proxy": "*"})
    helpers.assert_same_events(helpers.events_in(done.stdout), offline(path))
    helpers.assert_same_events(http(address).post("/detect", content=path.read_bytes()).json()["events"], offline(path))
    assert http(address).post("/detect", content=b"no audio" * 9).status_code == 400
    assert 'audiograph_events_total{label="low"}' in http(address).get("/metrics").text


def test_clients_that_stall_drop_or_send_nan_spoil_no_other(address, model):
    graph, scenes = ag.load(model), [helpers.scene(helpers.MARKS[n:], 4 + n / 7, seed=n) for n in range(3)]
    with client(address, "encoding=f32le") as stalled:
        stalled.send(np.full(999, np.nan, np.float32).tobytes())
        for _ in range(2):  # the second round takes the first one's slots
            with client(address, "scores=1") as dropped:
                dropped.send(bytes(60_000))
                dropped.socket.close()
            with ThreadPoolExecutor(3) as pool:
                answers = list(
                    pool.map(lambda audio, size: stream(address, audio, size, "scores=1"), scenes, [333, 4096, 99999])
                )
            for audio, messages in zip(scenes, answers, strict=True):
                wanted = graph(audio[None])
                scores = np.concatenate([message["values"] for message in of("scores", messages)])
                np.testing.assert_allclose(scores, wanted["scores"].row(0).detach(), atol=2e-4)
                assert len(of("onset", messages)) == len(of("event", messages)) == len(wanted["events"][0])
        assert [json.loads(stalled.recv(30))["type"] for _ in range(2)] == ["ready", "warning"]


def test_limits(address):
    helpers.until(lambda: http(address).get("/health").json()["streams"] == 0)
    with contextlib.ExitStack() as stack:
        firsts = [json.loads(stack.enter_context(client(address)).recv(30)) for _ in range(7)]
        assert firsts[-1] == {"type": "error", "message": "All 6 streams are in use."}
    helpers.until(lambda: http(address).get("/health").json()["streams"] == 0)
    with client(address) as socket, pytest.raises(websockets.ConnectionClosedError):
        socket.send(bytes(2**20 + 2))
        list(socket)
    for query, message in (("rate=5", "`rate`: must be at least"), ("score=1", "Did you mean `scores`")):
        with client(address, query) as socket:
            assert message in socket.recv(30)


def test_nan_in_an_upload_is_in_the_answer(address, tmp_path, wav):
    audio = helpers.scene()
    audio[24000] = np.nan
    path = helpers.write(tmp_path / "nan.wav", audio, subtype="FLOAT")
    answer = http(address).post("/detect", content=path.read_bytes()).json()
    helpers.assert_marks(answer["events"])
    assert len(answer["warnings"]) == 1 and re.match(r"The upload: NaN .* 1\.500 s", answer["warnings"][0])
    assert http(address).post("/detect", content=wav.read_bytes()).json()["warnings"] == []


ODD_SYSTEM = """
import functools, itertools, mimetypes, numpy, uvicorn
from audiograph.serve import app

mimetypes.add_type("text/plain", ".js")  # as Windows' registry may have it
uvicorn.Config = functools.partial(uvicorn.Config, ws_ping_interval=0.05, ws_ping_timeout=0.05)
stream_audio = app.stream_audio

def reading(path, rate):
    if path.read_bytes() != b"endless":
        return stream_audio(path, rate)
    open({begun!r}, "w").close()
    return itertools.repeat(numpy.zeros(rate, "f"))

app.stream_audio = reading
"""


@pytest.fixture(scope="module")
def odd(model, tmp_path_factory):
    """A server that pings at once, and to which one upload has no end. A file appears when that has begun."""
    begun = tmp_path_factory.mktemp("odd") / "begun"
    with serving(model, prelude=ODD_SYSTEM.format(begun=str(begun))) as address:
        yield address, begun


def test_scripts_are_served_as_scripts_whatever_the_system_says(odd):
    assert http(odd[0]).get("/page/main.js").headers["content-type"].startswith("text/javascript")


def test_a_client_that_only_sends_is_not_closed_for_want_of_pongs(odd):
    protocol = ClientProtocol(parse_uri(f"ws://{odd[0]}/stream?encoding=f32le"))
    protocol.send_request(protocol.connect())
    with create_connection(odd[0].split(":"), 30) as socket:
        socket.sendall(b"".join(protocol.data_to_send()))
        protocol.receive_data(socket.recv(2**16))
        for chunk in np.split(helpers.scene(), 10):
            protocol.send_binary(chunk.tobytes())
            socket.sendall(protocol.data_to_send()[-1])
            time.sleep(0.05)
        protocol.send_text(b"end")
        socket.sendall(protocol.data_to_send()[-1])
        told = b""
        while b'"type":"end"' not in told and (more := socket.recv(2**16)):
            told += more
    assert b'{"type":"end","seconds":4.0}' in told


def test_an_abandoned_upload_stops_and_lets_the_next_one_in(odd, wav):
    address, begun = odd
    with create_connection(address.split(":")) as socket:
        socket.sendall(f"POST /detect HTTP/1.1\r\nHost: {address}\r\nContent-Length: 7\r\n\r\nendless".encode())
        helpers.until(begun.exists)
    helpers.assert_marks(http(address).post("/detect", content=wav.read_bytes()).json()["events"])


def test_features_are_those_of_the_first_node_that_does_not_give_audio(tmp_path):
    pipeline = tmp_path / "p.yaml"
    nodes = "audio: {type: file}, twice: {type: add, input: [audio, audio]}, frontend: {type: log_mel, bands: 8}"
    pipeline.write_text(f"nodes: {{{nodes}}}")
    with serving(pipeline) as address:
        messages = stream(address, helpers.scene(), query="features=1")
    found = np.concatenate([message["values"] for message in of("features", messages)])
    np.testing.assert_allclose(found, ag.load(pipeline)(helpers.scene()[None])["frontend"].row(0), atol=0.01)


def test_other_origins_and_host_names_are_refused(address):
    assert http(address).get("/model", headers={"Host": "example.test"}).status_code == 403
    assert http(address).post("/detect", headers={"Origin": "http://example.test"}).status_code == 403
    with pytest.raises(websockets.InvalidStatus):
        client(address, origin="http://localhost:1")


@pytest.fixture
def browser(tmp_path):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = helpers.program("chromium")
    sound = helpers.write(tmp_path / "mic.wav", helpers.scene(rate=48000), 48000)
    flags = "headless disable-gpu disable-quic no-first-run"
    flags += " disable-background-networking disable-component-update disable-sync"
    flags += " use-fake-ui-for-media-stream use-fake-device-for-media-stream autoplay-policy=no-user-gesture-required"
    for flag in [*flags.split(), f"use-file-for-fake-audio-capture={sound}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(helpers.program("chromedriver"))) as driver:
        yield driver


def test_the_page_behind_a_token_hears_the_microphone_and_a_file(browser, model, wav, tmp_path):
    pipeline = shutil.copytree(model, tmp_path / "m") / "pipeline.yaml"
    pipeline.write_text(pipeline.read_text().replace("labels: [high, low]", "labels: [<b>high</b>, low]"))

    def text(name):
        return browser.find_element("id", name).text

    with serving(pipeline.parent, "--token", "sesame") as address:
        assert http(address).get("/metrics").status_code == 401
        with pytest.raises(websockets.InvalidStatus):
            client(address, "token=guess")
        browser.get(f"http://{address}/#token=sesame")
        helpers.until(lambda: "2 labels" in text("status"))
        browser.find_element("id", "listen").click()
        helpers.until(lambda: "<b>high</b>" in text("events") and "low" in text("events"), 60)
        colours = "const c = document.getElementById('features');"
        colours += "return new Set(c.getContext('2d').getImageData(0, 0, c.width, c.height).data).size"
        assert browser.execute_script(colours) > 100
        browser.find_element("id", "file").send_keys(str(wav))
        helpers.until(lambda: re.fullmatch(r"Heard 0:0\d\.\d, with 3 events\.", text("status")), 60)
        assert browser.get_log("browser") == []
