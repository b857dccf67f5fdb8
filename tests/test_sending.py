"""Events to a real Mosquitto, and to a web server, on this machine."""

import contextlib
import json
import queue
import re
import shlex
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import paho.mqtt.client as paho
import pytest
import trustme
from websockets.sync.client import connect

import audiograph as ag
import helpers
import pages
import servers
from audiograph_sinks.home_assistant import Sensors
from audiograph_sinks.outbox import News, Outbox
from cameras import listen

UNIT = Path(__file__).parents[1] / "examples" / "audiograph.service"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def certificates(tmp_path):
    """An authority's, and one that it gave to this machine."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return tmp_path / "ca.pem", tmp_path / "server.pem"


def is_open(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@contextlib.contextmanager
def broker(folder, port, *settings):
    """It keeps its sessions over a restart."""
    kept = "persistence true", f"persistence_location {folder}/"
    lines = "user root", *kept, f"listener {port} 127.0.0.1", *(settings or ["allow_anonymous true"])
    (folder / "broker.conf").write_text("\n".join(lines) + "\n")
    command = [
        shutil.which("mosquitto", path="/usr/sbin") or helpers.program("mosquitto"),
        "-c",
        folder / "broker.conf",
    ]
    with servers.running(subprocess.Popen(command, stderr=subprocess.DEVNULL)) as process:
        helpers.until(lambda: is_open(port))
        yield
        process.terminate()
        process.wait()


class Subscriber:
    """Hears all that the broker has and gets. What comes while it is away is kept for it."""

    def __init__(self, port, login=None, ca_file=None, name="subscriber"):
        self.messages, subscribed = [], threading.Event()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, name, clean_session=False)
        self.client.on_message = lambda _, __, message: self.messages.append((message.topic, message.payload.decode()))
        self.client.on_subscribe = lambda *_: subscribed.set()
        if login:
            self.client.username_pw_set(*login)
        if ca_file:
            self.client.tls_set(str(ca_file))
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        assert subscribed.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def on(self, topic):
        return [payload for own, payload in self.messages if own == topic]

    def events(self, count, topic="house/events"):
        helpers.until(lambda: len(self.on(topic)) >= count, 30)
        return [json.loads(payload) for payload in self.on(topic)]

    def wait_for(self, topic, payload):
        helpers.until(lambda: self.on(topic)[-1:] == [payload], 30)


@contextlib.contextmanager
def listening(model, **options):
    """A live run on a thread. It hears what is put into the queue, which has a list of its `failures` afterwards."""
    audio = queue.Queue()

    def read():
        while (samples := audio.get()) is not None:
            yield samples

    run = threading.Thread(target=lambda: setattr(audio, "failures", listen(model, read, **options)))
    run.start()
    try:
        yield audio
    finally:
        audio.put(None)
        run.join()


def test_home_assistant_gets_a_sensor_for_each_chosen_label(model, tmp_path, port):
    options = {"out": f"mqtt://127.0.0.1:{port}/house", "sink_options": {"mqtt": {"labels": ["low"]}}}
    with broker(tmp_path, port), Subscriber(port) as heard:
        with listening(model, **options) as audio:
            audio.put(helpers.scene())
            heard.wait_for("house/door/sounds/low", "ON")
            with Subscriber(port, name="home assistant") as late:
                late.wait_for("house/status", "online")
                late.wait_for("house/door/status", "online")
                [config] = helpers.until(
                    lambda: late.on("homeassistant/binary_sensor/audiograph_house_door/low/config")
                )
        heard.wait_for("house/status", "offline")
        events = heard.events(2)
    config = json.loads(config)
    assert (config["name"], config["device"]["name"], config["device_class"]) == ("low", "door", "sound")
    assert heard.on(config["state_topic"]) == ["OFF", "ON", "OFF", "ON", "OFF"]
    assert [heard.on(each["topic"]) for each in config["availability"]] == [["online", "offline"]] * 2
    helpers.assert_marks(events, helpers.MARKS[::2])
    assert not audio.failures and not any("high" in topic for topic, _ in heard.messages)
    assert {event["file"] for event in events} == {"door"} and events[0]["time"].startswith("2024-05-01T05:30:00.")


def test_the_server_sends_its_clients_events_and_ends_their_sensors_when_it_stops(exported, tmp_path, port):
    out = "--out", f"mqtt://127.0.0.1:{port}/house", "--set", "mqtt.labels=[low]", "--workers", 2
    with broker(tmp_path, port), Subscriber(port) as heard:
        with contextlib.ExitStack() as stack, pages.serving(exported, *out) as address:
            client = stack.enter_context(connect(f"ws://{address}/stream?encoding=f32le&name=door", proxy=None))
            client.send(helpers.scene().tobytes())
            helpers.until(lambda: heard.on("house/door/sounds/low").count("ON") == 2, 30)
        heard.wait_for("house/status", "offline")
    helpers.assert_marks(heard.events(2), helpers.MARKS[::2])
    assert heard.on("house/door/sounds/low")[-1] == "OFF" and address.process.returncode == 0


def test_a_broker_that_was_down_gets_every_event_and_the_audio_never_waits(model, tmp_path, port, caplog):
    log = tmp_path / "log.jsonl"
    with listening(model, out=[f"mqtt://127.0.0.1:{port}/house", log]) as audio:
        with broker(tmp_path, port), Subscriber(port) as heard:
            heard.wait_for("house/status", "online")
        for _ in range(3):
            audio.put(helpers.scene(seconds=5))
        helpers.until(lambda: log.read_text().count("\n") == 9 and "tried again" in caplog.text)
        with broker(tmp_path, port), Subscriber(port) as heard:
            events = heard.events(9)
            heard.wait_for("house/status", "online")
            audio.put(None)
            heard.wait_for("house/status", "offline")
    assert len({event.pop("id") for event in events}) == 9 and not audio.failures
    assert events == helpers.events_in(log.read_text())


def test_a_killed_run_goes_offline(model, tmp_path, port):
    arguments = "run", model, "-", "--rate", 16000, "--out", f"mqtt://127.0.0.1:{port}/house"
    with broker(tmp_path, port), Subscriber(port) as heard:
        with servers.running(helpers.start(*arguments, stdin=subprocess.PIPE)):
            helpers.until(lambda: heard.on("house/status"))
            heard.client.publish("house/status", "offline", retain=True)  # as the will of an earlier run does
            helpers.until(lambda: len(heard.on("house/status")) == 3)
        heard.wait_for("house/status", "offline")
    assert heard.on("house/status") == ["online", "offline"] * 2


def test_a_broker_with_a_password_and_tls(cli, model, wav, tmp_path, port, certificates, monkeypatch):
    ca_file, server = certificates
    subprocess.run([helpers.program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "me", "hunter/2@"], check=True)
    run = "run", model, wav, "--set", "mqtt.patience=0.5", "--out"
    trust, url = ("--set", f"mqtt.ca_file={ca_file}"), f"mqtts://127.0.0.1:{port}/house"
    settings = f"password_file {tmp_path}/users", f"certfile {server}", f"keyfile {server}"
    with broker(tmp_path, port, *settings), Subscriber(port, ("me", "hunter/2@"), ca_file) as heard:
        untrusted = cli(*run, url.replace("//", "//me:hunter%2F2@@"))
        refused = cli(*run, url.replace("//", "//me:hunter3@"), *trust)
        monkeypatch.setenv("AUDIOGRAPH_MQTT_USERNAME", "me")
        monkeypatch.setenv("AUDIOGRAPH_MQTT_PASSWORD", "hunter/2@")
        assert cli("run", model, wav, "--out", url, *trust).returncode == 0
        monkeypatch.setenv("AUDIOGRAPH_MQTT_PASSWORD", "wrong")
        assert cli("run", model, wav, "--out", url.replace("//", "//me:hunter%2F2@@"), *trust).returncode == 0
        helpers.assert_marks(heard.events(6), 2 * helpers.MARKS)
    assert {topic for topic, _ in heard.messages} == {"house/events"}  # files set no sensor and no status
    for done, cause in ((untrusted, "mqtt.ca_file"), (refused, "Not authorized")):
        assert done.returncode == 1 and cause in done.stderr and "3 events were not delivered" in done.stderr
        assert "hunter" not in done.stderr


def test_any_names_give_distinct_topics_that_discovery_takes():
    labels = ["Dog", "dog", "Baby cry, infant cry", "a/+#", "鳥", "犬", "?"]
    sensors = Sensors("my house/up", labels, "homeassistant")
    for source in (sources := ["rtsp://door/audio?p=***", "Door", "door", "-"]):
        sensors.hear(source)
    messages = {topic: payload for source in sources for topic, payload in sensors.introductions(source, set()).items()}
    configs = {topic: json.loads(payload) for topic, payload in messages.items() if topic.endswith("/config")}
    assert all(re.fullmatch(r"homeassistant/binary_sensor/\w+/\w+/config", topic, re.ASCII) for topic in configs)
    assert len(messages) == 56 and len({config["unique_id"] for config in configs.values()}) == 28


def test_a_source_that_gives_no_audio_is_offline(monkeypatch):
    sensors = Sensors("house", ["Dog"], None)
    sensors.hear("door")
    assert sensors.statuses() == {"door": ("house/door/status", "online")}
    monkeypatch.setattr("audiograph_sinks.home_assistant._SILENT_SECONDS", -1)
    assert sensors.statuses() == {"door": ("house/door/status", "offline")}


class Receiver:
    """Answers with the given statuses, and then with 200. It keeps what it accepts."""

    def __init__(self, *statuses):
        self.statuses, self.requests, self.events = list(statuses), [], []

    def __call__(self, request, _):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        self.requests.append(request)
        status = self.statuses.pop(0) if self.statuses else 200
        if status == 200:
            self.events.append(json.loads(body))
        request.send(status=status, Location="/elsewhere")


def test_a_webhook_gets_each_event_with_an_id_that_stays(cli, model, wav, offline, monkeypatch):
    with servers.serving(receiver := Receiver(503, 500)) as port:
        monkeypatch.setenv("HOOK", f"http://bearer:hunter2@127.0.0.1:{port}/hook/hunter2?k=hunter2 é")
        done = cli("run", model, wav, "--out", "env:HOOK")
        cli("run", model, wav, "--out", "env:HOOK", "--onsets")
    assert (done.returncode, done.stdout) == (0, "") and "503" in done.stderr and "hunter2" not in done.stderr
    ids = [event.pop("id") for event in receiver.events]
    assert receiver.events[:3] == offline(wav) and ids[:3] == ids[4::2] and len(set(ids)) == 6
    first = receiver.requests[0]
    assert first.path == "/hook/hunter2?k=hunter2%20%C3%A9" and first.headers["Authorization"] == "Bearer hunter2"
    assert (first.headers["Content-Type"], first.headers["Idempotency-Key"]) == ("application/json", ids[0])


@pytest.mark.parametrize("status", [302, 400, 404])
def test_an_event_that_is_turned_down_is_counted_and_holds_up_no_other(model, wav, tmp_path, status):
    with servers.serving(receiver := Receiver(status)) as port:
        failures = ag.run(ag.load(model), [wav], out=[f"http://127.0.0.1:{port}/hook", tmp_path / "x.jsonl"])
    assert failures == ["webhook to 127.0.0.1: 1 event was not delivered."]
    helpers.assert_marks(receiver.events, helpers.MARKS[1:])
    helpers.assert_marks(helpers.events_in((tmp_path / "x.jsonl").read_text()))


def test_a_webhook_checks_the_certificate(cli, model, wav, certificates):
    with servers.serving(receiver := Receiver(), certificates[1]) as port:
        run = "run", model, wav, "--out", f"https://me:p%40ss@127.0.0.1:{port}/hook"
        done = cli(*run, "--set", "webhook.patience=0.5")
        assert done.returncode == 1 and "webhook.ca_file" in done.stderr and not receiver.requests
        assert cli(*run, "--set", f"webhook.ca_file={certificates[0]}").returncode == 0
    helpers.assert_marks(receiver.events)
    assert receiver.requests[0].headers["Authorization"] == "Basic bWU6cEBzcw=="


def test_a_receiver_that_hangs_holds_up_no_audio(model, tmp_path):
    receiver, released, log = Receiver(), threading.Event(), tmp_path / "log.jsonl"

    def hanging(request, number):
        released.wait()
        receiver(request, number)

    with servers.serving(hanging) as port, listening(model, out=[f"http://127.0.0.1:{port}", log]) as audio:
        for count in (3, 6):
            audio.put(helpers.scene(seconds=5))
            helpers.until(lambda count=count: log.exists() and log.read_text().count("\n") == count)
        released.set()
    assert len({event["id"] for event in receiver.events}) == 6 and not audio.failures


class Flaky:
    def __init__(self, is_up):
        self.is_up, self.sent = is_up, []

    def send(self, news):
        self.keep_alive()
        self.sent.append(int(news.id))

    def keep_alive(self):
        if not self.is_up:
            raise OSError("it is down")

    def close(self):
        pass


def test_a_full_queue_loses_the_oldest_and_says_how_many(caplog):
    outbox = Outbox("x", link := Flaky(is_up=False), size=4)
    for number in range(10):
        outbox.put(News("door", "dog", True, str(number), b"{}"), can_wait=True)
    link.is_up = True
    with pytest.raises(ConnectionError, match="6 events were not delivered"):
        outbox.close(30)
    assert link.sent == [6, 7, 8, 9] and "being lost" in caplog.text


def test_files_wait_for_a_receiver_that_is_only_slow():
    outbox = Outbox("x", link := Flaky(is_up=True), size=2)
    for number in range(500):
        outbox.put(News("door", "dog", True, str(number), b"{}"), can_wait=True)
    outbox.close(30)
    assert link.sent == list(range(500))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "mqtt://me:hunter/2@HOST/house"], "%2F"),
        (["--out", "mqtt://HOST/house/#x"], "plain topic"),
        (["--out", "mqtt://HOST/house", "--set", "mqtt.labels=[lwo]"], "Did you mean `low`"),
        (["--out", "mqt://me:hunter@HOST"], "Did you mean `mqtt`"),
        (["--out", "webhook=x.jsonl"], "--out https://"),
        (["--out", "env:NO_SUCH_VARIABLE"], "holds no URL"),
        (["--set", "alert={type: mqtt, input: events}"], "--out mqtt://"),
        (["--set", "alert={type: mqtt, input: events, url: x}"], "no such option"),
    ],
)
def test_mistakes(cli, model, wav, arguments, message):
    with socket.create_server(("127.0.0.1", 0)) as own:
        host = f"127.0.0.1:{own.getsockname()[1]}"
        done = cli("run", model, wav, *(word.replace("HOST", host) for word in arguments))
    assert done.returncode == 2 and message in done.stderr and "hunter" not in done.stderr


def test_systemd_accepts_the_unit():
    done = subprocess.run([helpers.program("systemd-analyze"), "verify", UNIT], capture_output=True, text=True)
    assert done.returncode == 0 and "audiograph" not in done.stderr


def test_the_units_command_takes_a_camera_to_the_broker(cli, model, tmp_path, port, monkeypatch):
    command = re.search(r"ExecStart=.*? audiograph (.*)", UNIT.read_text().replace("\\\n", ""))[1]
    command = command.replace("${CREDENTIALS_DIRECTORY}", ".").replace("detect", str(model))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MQTT_URL", f"mqtt://127.0.0.1:{port}/house")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    sound = servers.wav_bytes(helpers.scene())
    with (
        broker(tmp_path, port),
        Subscriber(port) as heard,
        servers.serving(lambda request, _: request.send(sound, Content_Length=len(sound))) as camera,
    ):
        Path("cameras.csv").write_text(f"name,url\ndoor,http://127.0.0.1:{camera}/audio\n")
        assert cli(*shlex.split(command)).returncode == 0
        helpers.assert_marks(heard.events(3))
    assert heard.on("house/door/sounds/high") == ["OFF", "ON", "OFF"]
    assert len([*tmp_path.glob("clips/*/*Z_door_score*.wav")]) == Path("log.jsonl").read_text().count("\n") == 3
