"""The server's routes."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any

import prometheus_client as prometheus
from fastapi import FastAPI, HTTPException, Request, Response, WebSocket

from audiograph.serve.guard import Access
from audiograph.serve.hub import Hub
from audiograph.serve.relay import Relay
from audiograph.serve.session import serve_stream
from audiograph.serve.uploads import Uploads
from audiograph.serve.web import Server, listen, with_page
from audiograph.streaming.model import Model

_LONGEST_FLUSH = 10  # seconds
log = logging.getLogger(__name__)


def serve(model: Model, access: Access, *, streams: int = 64, workers: int = 1, relay: Relay | None = None) -> None:
    """Serve until interrupted."""
    model.ready()
    with listen(access) as listener:
        server = Server(_application(Hub(model, streams, workers, relay)), access)
        with relay.running(server.stop) if relay else contextlib.nullcontext():
            server.run_until_stopped(listener)


def _application(hub: Hub) -> FastAPI:
    uploads = Uploads(hub)

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.stepping = task = asyncio.create_task(hub.run())
        task.add_done_callback(
            lambda _: None if task.cancelled() else log.error("The model failed: %r", task.exception())
        )
        yield
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_FLUSH):
                while hub.clients and not task.done():  # their open events are on the way to the sinks
                    await asyncio.sleep(0.01)
        task.cancel()

    app = with_page("index.html", lifespan=lifespan)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        if app.state.stepping.done():
            raise HTTPException(503, "The model failed. See the server's log.")
        return {"status": "ok", "streams": len(hub.clients), "slots": hub.slots}

    @app.get("/model")
    async def model() -> dict[str, Any]:
        return hub.about

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(prometheus.generate_latest(hub.metrics.registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await serve_stream(socket, hub)

    @app.post("/detect")
    async def detect(request: Request, name: str = "") -> dict[str, Any]:
        return await uploads.detect(request, name)

    @app.websocket("/file")
    async def file(socket: WebSocket, name: str, size: int) -> None:
        await uploads.show(socket, name, size)

    return app
