"""What the sinks that send events to a URL have in common."""

import hashlib
import json
import os
import ssl
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, urlsplit

import attrs
import certifi

import audiograph as ag
from audiograph_sinks.outbox import Link, News, Outbox

TIMEOUT = 10  # seconds for a receiver to answer
ESCAPING = "In a password, write `/` as %2F, `?` as %3F and `#` as %23."


@attrs.frozen
class Sending:
    labels: tuple[str, ...] = ag.option((), "Send only these labels. By default, all are sent.")
    queue: int = ag.option(10_000, "How many events may wait for the receiver.", low=1, high=1_000_000)
    patience: float = ag.option(10, "Seconds to go on trying when the run ends.", low=0.1, high=3600)
    ca_file: str | None = ag.option(None, "Certificates to trust, beside the system's.")


class Sender(ag.Sink):
    """Hands each event, as JSON with an `id`, to the link that `connect` gives."""

    interleaves = announces = True
    type: str  # as in `--set TYPE.option`

    def __init__(self, config: Any, sources: Mapping[str, ag.Spec], target: ag.Target) -> None:
        super().__init__(config, sources, target)
        known = list(dict.fromkeys(label for spec in sources.values() for label in spec.labels))
        for label in config.labels:
            if label not in known:
                raise ag.OptionError(
                    f"{self.type}.labels", f"there is no label `{label}`. {ag.io.suggest(label, known)}"
                )
        self.labels = list(config.labels) or known
        self._run = uuid.uuid4().hex
        assert target.url is not None
        url = self._parsed(target.url)
        # A path or a query may be the secret, so only the host is ever shown.
        self._outbox = Outbox(f"{self.type} to {url.hostname}", self.connect(url), config.queue)

    def connect(self, url: SplitResult) -> Link:
        raise NotImplementedError

    def wants_onsets(self) -> bool:
        return self.target.onsets

    def write(self, recording: ag.Recording, outputs: ag.Outputs) -> None:
        for node, events in outputs.items():
            for event, ended in events.news(0):
                if (ended or self.wants_onsets()) and (not self.config.labels or event.label in self.labels):
                    self._outbox.put(self._news(recording, node, event, ended), can_wait=not self.target.live)

    def close(self) -> None:
        self._outbox.close(self.config.patience)

    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if not ssl.get_default_verify_paths().cafile:
            context.load_verify_locations(certifi.where())
        if self.config.ca_file:
            try:
                context.load_verify_locations(self.config.ca_file)
            except OSError as error:
                reason = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
                raise ag.AudiographError(f"{self.config.ca_file}: {reason}.") from None
        return context

    def _parsed(self, text: str) -> SplitResult:
        try:
            url = urlsplit(text)
            if url.hostname and url.port != 0:
                return url
        except ValueError:
            pass
        raise ag.AudiographError(f"The URL for the `{self.type}` sink has no valid host and port. {ESCAPING}")

    def _news(self, recording: ag.Recording, node: str, event: ag.Event, ended: bool) -> News:
        """An event of a file has the same id in every run, for as long as the file is the same."""
        is_file = recording.path is not None and not recording.live and os.path.isfile(recording.path)
        origin = recording.path.stat().st_mtime_ns if recording.path and is_file else self._run
        key = recording.name, origin, node, event.label, round(event.onset, 6), ended
        id = hashlib.sha256(ascii(key).encode()).hexdigest()[:32]
        fields = {"id": id, "file": recording.name, **recording.fields(event, ended)}
        body = json.dumps(fields).encode() if ended or self.target.onsets else None
        return News(recording.name, event.label, ended, id, body)


def explained(error: OSError, sink: str) -> OSError:
    """Says what to do about a certificate."""
    if not isinstance(error, ssl.SSLCertVerificationError):
        return error
    fix = f"If it is your own, add `--set {sink}.ca_file=FILE.pem`"
    return OSError(f"its certificate is not trusted ({error.verify_message.rstrip('.')}). {fix}")
