"""Who may talk to the server."""

import hmac
import ipaddress
import socket
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote, urlsplit

import attrs
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from audiograph.core.errors import AudiographError

_OPEN = ("/", "/health")


def _address(host: str) -> Any:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool(_address(host) and _address(host).is_loopback)


def _normalised(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.lower().rstrip("/") for name in names)


@attrs.frozen
class Access:
    """Where a server listens, and for whom. Port 0 takes any free one."""

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = attrs.field(default=None, repr=False)
    names: tuple[str, ...] = attrs.field(default=(), converter=_normalised)
    origins: tuple[str, ...] = attrs.field(default=(), converter=_normalised)

    def __attrs_post_init__(self) -> None:
        if not self.token and not is_loopback(self.host):
            raise AudiographError(
                f"Other computers can reach {self.host}, so it needs a secret in --token or AUDIOGRAPH_TOKEN."
            )


def _tokens(request: HTTPConnection) -> list[bytes]:
    """What the client may mean. A `+` in a query is a space to some clients, and itself to others."""
    header = request.headers.get("authorization", "").removeprefix("Bearer").strip(" ").encode("latin-1")
    written = [
        part.removeprefix("token=")
        for part in request.scope["query_string"].decode("latin-1").split("&")
        if part.startswith("token=")
    ]
    in_query = [request.query_params.get("token", ""), *map(unquote, written[-1:])]
    return [token for token in (header, *(each.encode() for each in in_query)) if token]


@attrs.frozen
class Guard:
    """A web page elsewhere can neither call the server nor pass its own name off as the server's."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        if refusal is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await JSONResponse({"detail": refusal[1]}, refusal[0])(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        access = self.access
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        own = socket.gethostname().lower()
        outward = not is_loopback(access.host) and (_address(name) or name in (access.host, own, f"{own}.local"))
        if not (is_loopback(name) or outward or name in access.names):
            return 403, "This host name is not allowed. Start the server with --allow-host."
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", *access.origins):
            return 403, "This origin is not allowed. Start the server with --allow-origin."
        path = request.scope["path"]
        if access.token and path not in _OPEN and not path.startswith("/page/"):
            if not (given := _tokens(request)):
                return 401, "This server needs a token."
            if not any(hmac.compare_digest(each, access.token.encode()) for each in given):
                return 401, "The token is wrong."
        return None
