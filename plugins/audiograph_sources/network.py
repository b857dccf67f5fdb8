import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

import audiograph as ag
from audiograph_sources.connection import TIMEOUT, Connection, Refused
from audiograph_sources.listening import Listening, WithChannel
from audiograph_sources.tls import Trust
from audiograph_sources.urls import Address, listed

_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "tcp", "udp", "rtp")
_SHORTEST_WAIT, _LONGEST_WAIT = 0.25, 10
log = logging.getLogger("audiograph.sources")


class Network(WithChannel):
    """RTSP, HTTP and other streams, by URL or from a table with `name` and `url`. Each reconnects on its own."""

    @attrs.frozen
    class Config(Listening):
        ca_file: str | None = ag.option(None, "The certificates to trust, in place of the system's. Set by --ca-file.")

    rank = 40

    @classmethod
    def accepts(cls, name: str) -> bool:
        return "://" in name or name.lower().endswith((".csv", ".tsv", ".txt"))

    def recordings(self, names: Sequence[str]) -> Iterator[ag.Recording]:
        if not names:
            raise ag.AudiographError("A pipeline file cannot reach the network. Add the URLs to the command.")
        seen: list[str] = []
        for given in names:
            for address in [Address(ag.io.without_secrets(given), given)] if "://" in given else listed(Path(given)):
                name, ca_file = address.name, address.ca_file or self.config.ca_file
                if address.url.partition("://")[0].lower() not in _SCHEMES:
                    raise ag.AudiographError(f"{name}: a URL starts with one of: {', '.join(_SCHEMES)}.")
                seen.append(name)
                name = f"{name} ({seen.count(name)})" if seen.count(name) > 1 else name
                yield self._recording(name, address.url, Trust(ca_file, TIMEOUT))

    def _recording(self, name: str, url: str, trust: Trust) -> ag.Recording:
        def read() -> Iterator[ag.Samples]:
            arrivals, wait, said = recording.arrivals(self.config.sample_rate), _SHORTEST_WAIT, ""
            while True:
                connection, is_first = Connection(name, url, trust), recording.start is None
                try:
                    for samples in arrivals.passing(connection.read(self.config)):
                        wait, said = _SHORTEST_WAIT, ""
                        yield samples
                    lost = None
                except Refused as refusal:
                    if recording.start is None:
                        raise ag.InputError(f"{name}: {refusal}.") from None
                    lost = str(refusal)
                except ConnectionError as error:
                    lost = str(error)
                if is_first and connection.was_file(arrivals.seconds, arrivals.is_live):
                    if lost and connection.has_end:  # another try would start it over
                        raise ag.InputError(f"{name}: {lost}.")
                    return
                if said != (reason := lost or "the stream ended"):
                    log.warning("%s: %s. Reconnecting.", name, said := reason)
                time.sleep(wait)
                wait = min(2 * wait, _LONGEST_WAIT)

        recording = ag.Recording(name, read, live=True)
        return recording
