"""Who may talk to the server."""

import hmac
import ipaddress
import socket
from typing import Any
from urllib.parse import urlsplit

import attrs
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_OPEN = ("/", "/health")


def _address(host: str) -> Any:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool(_address(host) and _address(host).is_loopback)


@attrs.frozen
class Guard:
    """A web page elsewhere can neither call the server nor pass its own name off as the server's."""

    app: ASGIApp
    host: str
    token: str | None
    names: tuple[str, ...]
    origins: tuple[str, ...]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        if refusal is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await JSONResponse({"detail": refusal[1]}, refusal[0])(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        own = socket.gethostname().lower()
        outward = not is_loopback(self.host) and (_address(name) or name in (self.host, own, f"{own}.local"))
        if not (is_loopback(name) or outward or name in self.names):
            return 403, "This host name is not allowed. Start the server with --allow-host."
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", *self.origins):
            return 403, "This origin is not allowed. Start the server with --allow-origin."
        path = request.scope["path"]
        if self.token and path not in _OPEN and not path.startswith("/page/"):
            given = request.headers.get("authorization", "").removeprefix("Bearer ") or request.query_params.get(
                "token", ""
            )
            if not hmac.compare_digest(given.encode(), self.token.encode()):
                return 401, "The token is missing or wrong."
        return None
