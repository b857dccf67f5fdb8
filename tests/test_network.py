"""Files and streams over HTTP and TLS, from local servers."""

import contextlib
import datetime
import socket
import subprocess

import numpy as np
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import audiograph as ag
import helpers
import servers

RATE = helpers.RATE
FILE = servers.wav_bytes(helpers.scene())


def the_file(request, _):
    request.send(FILE, Content_Length=len(FILE))


def test_a_file_over_http_ends_and_a_wrong_path_fails_without_its_password(model, wav, offline):
    def answer(request, _):
        request.send(status=404) if "gone" in request.path else the_file(request, _)

    with servers.serving(answer) as port:
        urls = [f"http://me:hunter2@127.0.0.1:{port}/{path}?u=admin&p=hunter2" for path in ("a.wav", "gone")]
        done = helpers.command("run", model, *urls, "--format", "jsonl")
    helpers.assert_same_events(helpers.events_in(done.stdout), offline(wav))
    assert done.returncode == 1 and b"404" in done.stderr
    assert b"hunter2" not in done.stdout + done.stderr and b"admin" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("cam/audio?u=admin&p=secret", "cam/audio?u=***&p=***"),
        ("cam/audio?password=ab/cd&x=1", "cam/audio?password=***&x=***"),
        ("cam/password=ab/cd", "cam/password=***"),
        ("cam/user=me&password=a&b?c&channel=1", "cam/user=me&password=***&channel=1"),
        ("cam:80/a?p=ab@cd", "cam:80/a?p=***"),
        ("me:secret@[::1]:80/a?x=ab@cd", "[::1]:80/a?x=***"),
        ("me:s@c/r?t#@cam/a", "cam/a"),
        ("me:a=b@cam/a", "cam/a"),
        ("cam/a?c2VjcmV0==&x=a&b#c", "cam/a?***&x=***&***"),
        ("cam:554/sound", "cam:554/sound"),
    ],
)
def test_no_password_or_query_value_is_shown(url, shown):
    assert ag.io.without_secrets(f"rtsp://{url}") == f"rtsp://{shown}"


@pytest.mark.parametrize("chunked", [False, True])
def test_a_file_with_no_length_plays_once(chunked):
    def answer(request, _):
        request.protocol_version = "HTTP/1.1" if chunked else "HTTP/1.0"
        chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(FILE), FILE)
        request.send(chunks, Transfer_Encoding="chunked") if chunked else request.send(FILE)

    with servers.serving(answer) as port:
        assert len(servers.listen(servers.stream(f"http://127.0.0.1:{port}"), 5)) == 4 * RATE


def test_a_file_that_is_cut_short_fails_and_is_not_started_over():
    with (
        servers.serving(lambda request, _: request.send(FILE[:99_000], Content_Length=len(FILE))) as port,
        pytest.raises(ag.InputError, match="broke off"),
    ):
        servers.listen(servers.stream(f"http://127.0.0.1:{port}"), 5)


@pytest.mark.parametrize(
    "headers", [{"Content_Length": 2**31 - 1}, {"Content_Length": 10**9}, {"icy_name": "radio"}], ids=str
)
def test_a_stream_that_says_what_it_is_reconnects_however_soon_it_ends(headers):
    def answer(request, number):
        request.send(servers.endless_header() + np.full(4 * RATE, number, "<i2").tobytes(), **headers)

    with servers.serving(answer) as port:
        assert servers.listen(servers.stream(f"http://127.0.0.1:{port}"), 7)[-1] * 2**15 == 2


def test_a_stream_with_any_false_length_reconnects(monkeypatch):
    wall = servers.Wall(monkeypatch)

    def answer(request, number):
        request.send(servers.endless_header(), Content_Length=221_183_417)
        for step in range(100):
            wall.seconds += 0.1
            request.wfile.write(np.full(RATE // 10, number, "<i2").tobytes())
            wall.wait_until_heard(step / 10 - 0.2 if step > 50 else 0)

    with servers.serving(answer) as port:
        assert servers.listen(servers.stream(f"http://127.0.0.1:{port}"), 19)[-1] * 2**15 >= 2


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_tried_again(status):
    with servers.serving(lambda request, n: request.send(status=status) if n < 3 else the_file(request, n)) as port:
        assert len(servers.listen(servers.stream(f"http://127.0.0.1:{port}"))) == 4 * RATE


@pytest.fixture
def authority(tmp_path):
    """`authority(name)` is the file of a server's key and certificate, which `ca.pem` vouches for."""
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")

    def issue(name, **options):
        ca.issue_cert(name, **options).private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
        return tmp_path / "server.pem"

    return issue


def self_signed(folder, name):
    """As a camera makes it: with no address in it. `NAME.pem` is the certificate alone."""
    key, today = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name.from_rfc4514_string("CN=IP-Camera"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, today - day, today + day)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / f"{name}.pem").write_bytes(certificate)
    (folder / f"{name}.key").write_bytes(secret + certificate)
    return folder / f"{name}.key"


def test_https_is_trusted_by_ssl_cert_file_or_ca_file(authority, tmp_path, monkeypatch, model, wav, offline):
    with servers.serving(the_file, authority("127.0.0.1")) as port:
        url = f"https://127.0.0.1:{port}/a.wav"
        done = helpers.command("run", model, url, "--ca-file", tmp_path / "ca.pem", "--format", "jsonl")
        helpers.assert_same_events(helpers.events_in(done.stdout), offline(wav))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert len(servers.listen(servers.stream(url))) == 4 * RATE
        with pytest.raises(ag.AudiographError, match="gone.pem: No such file"):
            servers.listen(servers.stream(url, ca_file=str(tmp_path / "gone.pem")))


@pytest.mark.parametrize("path", ["a.wav", "a.m3u8"])
@pytest.mark.parametrize(
    ("name", "options", "trusted", "reason"),
    [
        ("127.0.0.1", {}, False, "unable to get local issuer"),
        ("camera.test", {}, True, "not valid for '127.0.0.1'"),
        ("127.0.0.1", {"not_after": datetime.datetime(2020, 1, 1)}, True, "has expired"),
    ],
)
def test_a_bad_certificate_is_named_and_final(authority, tmp_path, monkeypatch, name, options, trusted, reason, path):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    asked = []
    with servers.serving(lambda *_: asked.append(1), authority(name, **options)) as port:
        ca_file = str(tmp_path / "ca.pem") if trusted else None
        with pytest.raises(ag.InputError, match=f"certificate is not trusted .*{reason}"):
            servers.listen(servers.stream(f"https://127.0.0.1:{port}/{path}", ca_file=ca_file))
    assert not asked


def test_a_self_signed_camera_is_trusted_by_its_own_certificate_alone(tmp_path):
    self_signed(tmp_path, "other")
    with servers.serving(the_file, self_signed(tmp_path, "door")) as port:
        table = tmp_path / "cameras.csv"
        table.write_text(f"name,url,ca_file\ndoor,https://127.0.0.1:{port},door.pem\n")
        assert len(servers.listen(servers.stream(str(table)))) == 4 * RATE
        table.write_text(table.read_text().replace("door.pem", "other.pem"))
        with pytest.raises(ag.InputError, match="door: its certificate is not trusted"):
            servers.listen(servers.stream(str(table)))


def test_a_playlist_over_https(authority, tmp_path, wav):
    helpers.ffmpeg("-i", wav, "-hls_time", 1, tmp_path / "a.m3u8")

    def answer(request, _):
        body = (tmp_path / request.path[1:]).read_bytes()
        request.send(body, Content_Length=len(body))

    with servers.serving(answer, authority("127.0.0.1")) as port:
        recording = servers.stream(f"https://127.0.0.1:{port}/a.m3u8", ca_file=str(tmp_path / "ca.pem"))
        assert len(servers.listen(recording, 6)) / RATE == pytest.approx(4, abs=0.2)


@contextlib.contextmanager
def secure_camera(certificate, wav, folder):
    """Gives the URLs of one sound over RTSPS and RTMPS."""
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(4)]
    lines = ["hls: no", "webrtc: no", "srt: no", "rtspTransports: [tcp]", "paths: {all_others: }"]
    lines += [
        f"{kind}Address: 127.0.0.1:{port}" for kind, port in zip(("rtsp", "rtmp", "rtsps", "rtmps"), ports, strict=True)
    ]
    for kind in ("rtsp", "rtmp"):
        lines += [f"{kind}Encryption: optional", f"{kind}ServerKey: {certificate}", f"{kind}ServerCert: {certificate}"]
    (folder / "camera.yml").write_text("\n".join(lines))
    command = [helpers.program("mediamtx"), folder / "camera.yml"]
    with servers.running(subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE)) as server:
        next(line for line in server.stdout if b"[RTMPS]" in line)
        source = ["-v", "quiet", "-nostdin", "-re", "-stream_loop", "-1", "-i", wav, "-c:a", "aac"]
        target = ["-rtsp_transport", "tcp", "-f", "rtsp", f"rtsp://127.0.0.1:{ports[0]}/sound"]
        with servers.running(subprocess.Popen([helpers.program("ffmpeg"), *source, *target])):
            next(line for line in server.stdout if b"is publishing" in line)
            yield f"rtsps://127.0.0.1:{ports[2]}/sound", f"rtmps://127.0.0.1:{ports[3]}/sound"


@pytest.mark.parametrize("own", [False, True], ids=["authority", "self-signed"])
def test_rtsps_and_rtmps(authority, tmp_path, wav, own):
    with secure_camera(self_signed(tmp_path, "ca") if own else authority("127.0.0.1"), wav, tmp_path) as urls:
        for url in urls:
            assert servers.listen(servers.stream(url, ca_file=str(tmp_path / "ca.pem")), 2).max() > 0.2
            with pytest.raises(ag.InputError, match="certificate is not trusted"):
                servers.listen(servers.stream(url), 1)
