import logging
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import audiograph as ag
from audiograph_sources.clock import Clock, Listening

_PROTOCOLS = "http,https,tcp,tls,udp,rtp,srtp,rtmp,rtmps,crypto,httpproxy"  # never `file`
_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "tcp", "udp", "rtp")
_TIMEOUT, _LONGEST_WAIT = 10, 10
_COLUMNS = ("url", "uri", "address", "stream")
log = logging.getLogger("audiograph.sources")


def without_secrets(url: str) -> str:
    """Cameras take a password before the host, in the query, or as a `password=` in the path."""
    url = re.sub(r"(?<=://).*@", "", url, flags=re.DOTALL)
    return re.sub(r"(?i)((?:pass|pw|token|key|auth|secret|sig|cred)\w*=)[^&/;]*", r"\1***", url)


class Refused(ConnectionError):
    """A wrong password or path. It is final unless the stream has worked before."""


class Network(ag.Source):
    """RTSP, HTTP and other streams, by URL or from a table with `name` and `url`. Each reconnects on its own."""

    Config = Listening
    rank = 40

    @classmethod
    def accepts(cls, name: str) -> bool:
        return "://" in name or name.lower().endswith((".csv", ".tsv", ".txt"))

    def recordings(self, names: Sequence[str]) -> Iterator[ag.Recording]:
        if not names:
            raise ag.AudiographError("A pipeline file cannot reach the network. Add the URLs to the command.")
        seen: list[str] = []
        for given in names:
            for name, url in [(without_secrets(given), given)] if "://" in given else _listed(Path(given)):
                if url.partition("://")[0].lower() not in _SCHEMES:
                    raise ag.AudiographError(f"{name}: a URL starts with one of: {', '.join(_SCHEMES)}.")
                seen.append(name)
                yield self._recording(f"{name} ({seen.count(name)})" if seen.count(name) > 1 else name, url)

    def _recording(self, name: str, url: str) -> ag.Recording:
        def read() -> Iterator[ag.Samples]:
            clock, wait, said = Clock(recording, self.config.sample_rate), 0.25, ""
            while True:
                try:
                    for number, samples in enumerate(self._connection(name, url)):
                        yield from clock.passing(samples, after_gap=number == 0)
                        wait, said = 0.25, ""
                    return
                except ConnectionError as lost:
                    if isinstance(lost, Refused) and recording.start is None:
                        raise ag.InputError(f"{name}: {lost}.") from None
                    if said != str(lost):
                        log.warning("%s: %s. Reconnecting.", name, said := str(lost))
                time.sleep(wait)
                wait = min(2 * wait, _LONGEST_WAIT)

        recording = ag.Recording(name, read, live=True)
        return recording

    def _connection(self, name: str, url: str) -> Iterator[ag.Samples]:
        """Returns only at the end of something that has a length."""
        import av

        options = {"protocol_whitelist": _PROTOCOLS, "rtsp_transport": "tcp", "allowed_media_types": "audio"}
        has_end = False
        try:
            with av.open(url, options=options | {"analyzeduration": "100000"}, timeout=_TIMEOUT) as container:
                # A live playlist has a size too, and a live WAV may claim a duration.
                has_end = bool(container.duration) if "hls" in container.format.name else (container.size or 0) > 0
                chunks = ag.container_chunks(container, name, live=True)
                yield from ag.to_mono(chunks, self.config.sample_rate, self.config.picked, name)
                if not has_end:
                    raise ConnectionError("the stream ended")
        except (av.FFmpegError, OSError) as error:
            # Only the reason: the error's own text holds the URL.
            reason = error.strerror or "the stream ended"
            if has_end:  # another try would start it over
                raise ag.InputError(f"{name}: {reason}.") from None
            if isinstance(error, av.HTTPClientError | av.ProtocolNotFoundError):
                raise Refused(reason) from None
            raise ConnectionError(reason) from None


def _listed(path: Path) -> Iterator[tuple[str, str]]:
    table = ag.read_table(path, _COLUMNS)
    rows = table.rows if table else ag.read_rows(path, lambda row: "://" in row.cells[-1]) or []
    if not rows:
        raise ag.AudiographError(f"{path}: a table of streams has the columns `name` and `url`.")
    for row in rows:
        url = row.text(table.column(*_COLUMNS)) if table else row.cells[-1]
        if "://" not in url:
            raise row.error("it has no URL.")
        name = row.text(table.column("name", "camera", "id")) if table else "".join(row.cells[:-1][:1])
        yield without_secrets(name or url), url
