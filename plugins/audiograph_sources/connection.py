"""One connection to a URL, and whether what it gave was a file or a stream."""

import errno
import ssl
import time
from collections.abc import Iterator
from typing import Any
from urllib.error import HTTPError, URLError

import audiograph as ag
from audiograph_sources.listening import Listening
from audiograph_sources.tls import Trust, refusal

TIMEOUT = 10
_OPTIONS = {
    "protocol_whitelist": "http,https,tcp,tls,udp,rtp,srtp,rtmp,rtmps,crypto,httpproxy",  # never `file`
    "rtsp_transport": "tcp",
    "allowed_media_types": "audio",
    "analyzeduration": "100000",
}
_TOO_MANY_REQUESTS = 429


class Refused(ConnectionError):
    """A wrong password, path or certificate. It is final unless the stream has worked before."""


class Connection:
    def __init__(self, name: str, url: str, trust: Trust) -> None:
        self.name, self.url, self.trust = name, url, trust
        self.scheme = url.partition("://")[0].lower()
        self.has_end = False  # whether the server said where it ends
        self._size, self._duration = 0, 0.0
        self._is_broadcast = self.scheme not in ("http", "https", "tcp")
        self._was_cut = False
        self._open_seconds = 0.0

    def read(self, config: Listening) -> Iterator[ag.Samples]:
        """Raises `ConnectionError` with only the reason, since FFmpeg's own text holds the URL."""
        import av

        began, opened = time.monotonic(), False
        try:
            with self._open() as container:
                opened = True
                self._describe(container)
                chunks = ag.io.container_chunks(container, self.name, live=True)
                yield from config.converted(chunks, self.name)
        except (av.FFmpegError, OSError) as error:
            # Where HTTP has no length, the server ends by closing, which FFmpeg calls an error.
            if opened and error.errno == errno.EIO and not self.has_end:
                return
            self._was_cut = True
            raise self._failure(error, opened) from None
        finally:
            self._open_seconds = time.monotonic() - began

    def was_file(self, seconds: float, is_live: bool) -> bool:
        """After `seconds` of audio. Servers give files no length and streams a false one, so the pace counts too."""
        if self._is_broadcast or not (seconds or self.has_end):
            return False
        if self.has_end:
            # A length that is made up is round, such as a billion or 2**31 - 1.
            is_round = self._size and any((self._size + 1) % unit <= 2 for unit in (10**5, 2**20))
            return not (is_round or is_live) if self._was_cut else not (is_round and is_live)
        if self._was_cut or abs(seconds - self._duration) < 0.1:
            return not self._was_cut
        # FFmpeg looks at the first seconds before it gives any, which hides the pace of a short stream.
        return not is_live and self._open_seconds < max(1, 0.8 * seconds)

    def _open(self) -> Any:
        import av

        options = _OPTIONS | self.trust.options()
        if self.scheme == "https" and self.url.partition("?")[0].lower().endswith(".m3u8"):
            options |= {"http_persistent": "0", "http_multiple": "0"}  # both need FFmpeg's own HTTP
            return av.open(self.url, options=options, io_open=lambda url, *_: self.trust.open_part(url, self.url))
        try:
            return av.open(self.url, options=options, timeout=TIMEOUT)
        except av.FFmpegError as error:
            if error.errno == errno.EIO and (objection := self.trust.objection(self.url)):
                raise Refused(objection) from None
            if options == _OPTIONS | self.trust.options():
                raise
            return self._open()  # under the name in its own certificate

    def _describe(self, container: Any) -> None:
        self._duration = (container.duration or 0) / 1e6
        if "hls" in container.format.name:  # a live playlist has a size too
            self.has_end, self._is_broadcast = bool(self._duration), not self._duration
        else:
            self._size = max(0, container.size or 0)
            self._is_broadcast |= any(key.lower().startswith("icy-") for key in container.metadata)
            self.has_end = self._size > 0

    def _failure(self, error: Any, opened: bool) -> ConnectionError:
        import av

        if isinstance(error, Refused):
            return error
        if isinstance(error, HTTPError):
            is_final = error.code < 500 and error.code != _TOO_MANY_REQUESTS
            return (Refused if is_final else ConnectionError)(f"Server returned {error.code} {error.reason}")
        if isinstance(error, URLError) and isinstance(error.reason, ssl.SSLCertVerificationError):
            return Refused(refusal(error.reason))
        if isinstance(error, av.ExitError | TimeoutError):
            return ConnectionError(f"nothing came for {TIMEOUT} s")
        is_final = isinstance(error, av.HTTPClientError | av.ProtocolNotFoundError)
        is_final &= not isinstance(error, av.error.HTTPTooManyRequestsError)
        reason = "it broke off" if opened else error.strerror or "it cannot be reached"
        return (Refused if is_final else ConnectionError)(reason)
