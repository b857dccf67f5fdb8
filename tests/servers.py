"""Local servers for the tests of live input, and a wall clock that a test moves."""

import contextlib
import http.server
import io
import ssl
import threading
import time
import types

import numpy as np
import soundfile

import helpers
from audiograph.core import clock
from audiograph_sources.network import Network

EPOCH = 1_800_000_000.0


class Wall:
    """Stands in for the wall clock. `heard` is how many seconds of audio have been timed by it."""

    def __init__(self, monkeypatch):
        self.seconds = self.heard = 0.0
        monkeypatch.setattr(clock, "time", types.SimpleNamespace(time=lambda: EPOCH + self.seconds))
        arrived, self._changed = clock.Clock.arrived, threading.Condition()

        def counted(own, seconds):
            arrived(own, seconds)
            with self._changed:
                self.heard += seconds
                self._changed.notify_all()

        monkeypatch.setattr(clock.Clock, "arrived", counted)

    def wait_until_heard(self, seconds):
        with self._changed:
            assert self._changed.wait_for(lambda: self.heard >= seconds, 60)


@contextlib.contextmanager
def serving(answer, certificate=None):
    """Gives the port of a server that calls `answer(request, number)` for each GET or POST."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self):
            requests.append(self.path)
            with contextlib.suppress(OSError):
                answer(self, len(requests))

        do_POST = do_GET

        def log_message(self, *_):
            pass

        def send(self, body=b"", status=200, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextlib.contextmanager
def running(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


def wav_bytes(audio, rate=helpers.RATE):
    soundfile.write(file := io.BytesIO(), audio, rate, format="WAV")
    return file.getvalue()


def endless_header(rate=helpers.RATE):
    return wav_bytes(np.zeros(0), rate)[:40] + b"\xff" * 4


def stream(url, **options):
    return next(Network(Network.Config(**options)).recordings([url]))


def listen(recording, seconds=np.inf, rate=helpers.RATE):
    """All of a recording, or as much as it takes to pass `seconds`."""
    chunks, count, began = [], 0, time.monotonic()
    with contextlib.closing(recording.read()) as reading:
        for chunk in reading:
            chunks.append(chunk)
            count += len(chunk)
            assert time.monotonic() - began < 60, "it does not end"
            if count >= seconds * rate:
                break
    return np.concatenate(chunks)
