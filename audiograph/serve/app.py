"""The server's routes."""

import asyncio
import contextlib
import logging
import mimetypes
import socket
import tempfile
import threading
from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import prometheus_client as prometheus
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response, WebSocket
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from audiograph.core.ends import Recording
from audiograph.core.errors import AudiographError
from audiograph.data.audio import stream_audio
from audiograph.jobs.drive import drive_files
from audiograph.runtime.accounting import latency
from audiograph.runtime.graph import Graph
from audiograph.serve.guard import Guard, is_loopback
from audiograph.serve.hub import Hub
from audiograph.serve.session import IDLE_SECONDS, serve_stream

MESSAGE_BYTES, UPLOAD_BYTES = 2**20, 2**30
_UPLOADS = 8
_PAGE = Path(__file__).with_name("page")
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"}
log = logging.getLogger(__name__)


def serve(
    graph: Graph,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    streams: int = 64,
    token: str | None = None,
    allow_hosts: Sequence[str] = (),
    allow_origins: Sequence[str] = (),
) -> None:
    """Serve until interrupted. Port 0 takes any free one."""
    graph.ready()
    if not token and not is_loopback(host):
        raise AudiographError(f"Other computers can reach {host}, so it needs a secret in --token or AUDIOGRAPH_TOKEN.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise AudiographError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    names, origins = (tuple(each.lower().rstrip("/") for each in given) for given in (allow_hosts, allow_origins))
    app = Guard(_application(Hub(graph, streams)), host, token, names, origins)
    # No access log: a token may stand in a URL.
    limits: dict[str, Any] = {"ws_max_size": MESSAGE_BYTES, "ws_per_message_deflate": False}
    limits["ws_ping_timeout"] = None  # a client that only sends answers no ping; one that is gone falls idle
    config = uvicorn.Config(app, log_level="error", access_log=False, timeout_graceful_shutdown=2, **limits)
    log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _about(hub: Hub) -> dict[str, Any]:
    graph = hub.graph
    about: dict[str, Any] = {"sample_rate": graph.sample_rate, "latency": float(latency(graph)), "labels": []}
    for kind, name in hub.offers.items():
        spec = graph.nodes[name].output
        about[kind] = {"rate": float(spec.rate), "count": spec.features, "hertz": [round(each) for each in spec.hertz]}
        about["labels"] = about["labels"] or list(spec.labels)
    reported = [label for name in hub.decoders for label in graph.pipeline.parts[name].instance.output.labels]
    return about | {"reported": list(dict.fromkeys(reported)) or about["labels"]}


def _application(hub: Hub) -> FastAPI:
    about, uploads, computing = _about(hub), asyncio.Semaphore(_UPLOADS), asyncio.Lock()

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.stepping = task = asyncio.create_task(hub.run())
        task.add_done_callback(
            lambda _: None if task.cancelled() else log.error("The model failed: %r", task.exception())
        )
        yield
        task.cancel()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    for kind, ending in (("text/javascript", ".js"), ("text/css", ".css"), ("text/html", ".html")):
        mimetypes.add_type(kind, ending)  # Windows' registry may call them plain text, which a browser does not run
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/")
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers=_POLICY)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        if app.state.stepping.done():
            raise HTTPException(503, "The model failed. See the server's log.")
        return {"status": "ok", "streams": len(hub.clients), "slots": len(hub.streams.slots)}

    @app.get("/model")
    async def model() -> dict[str, Any]:
        return about

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(prometheus.generate_latest(hub.metrics), media_type=prometheus.CONTENT_TYPE_LATEST)

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await serve_stream(socket, hub, about)

    @app.post("/detect")
    async def detect(request: Request) -> dict[str, Any]:
        if uploads.locked():
            raise HTTPException(503, f"{_UPLOADS} uploads are waiting already.")
        async with uploads:
            with tempfile.TemporaryDirectory() as folder:
                await _receive(request, path := Path(folder, "upload"))
                abandoned = threading.Event()
                leaving = asyncio.ensure_future(request.receive())  # after the body, only the client's leaving comes
                leaving.add_done_callback(lambda _: abandoned.set())
                try:
                    async with computing:
                        return await asyncio.to_thread(_events_in, hub, path, abandoned)
                finally:
                    leaving.cancel()

    return app


async def _receive(request: Request, path: Path) -> None:
    too_large = HTTPException(413, f"An upload may hold at most {UPLOAD_BYTES // 2**30} GiB.")
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body, as `curl --data-binary @FILE` does.")
    if int(request.headers.get("content-length", 0)) > UPLOAD_BYTES:
        raise too_large
    try:
        with path.open("wb") as file:
            async with asyncio.timeout(IDLE_SECONDS) as patience:
                async for data in request.stream():
                    if file.tell() + len(data) > UPLOAD_BYTES:
                        raise too_large
                    file.write(data)
                    patience.reschedule(asyncio.get_running_loop().time() + IDLE_SECONDS)
    except (ClientDisconnect, TimeoutError) as error:
        raise HTTPException(408, "The upload stopped.") from error


def _events_in(hub: Hub, path: Path, abandoned: threading.Event) -> dict[str, Any]:
    if not hub.decoders:
        raise HTTPException(404, "This pipeline has no `events` node.")
    recording, events = Recording("upload", partial(stream_audio, path, hub.graph.sample_rate)), []
    with contextlib.closing(drive_files(hub.graph, [recording], hub.decoders)) as results:
        for result in results:
            if abandoned.is_set():
                raise HTTPException(408, "The client left.")
            if result.error is not None:
                raise HTTPException(400, str(result.error).replace(str(path), "The upload"))
            events += [event.fields() for found in result.outputs.values() for event in found[0]]
    warnings = [str(fault).replace(str(path), "The upload") for fault in result.faults]
    return {"events": events, "seconds": result.seconds, "warnings": warnings}
