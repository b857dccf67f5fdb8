"""All the clients' streams as the slots of one batch."""

import asyncio
import json
import time
from collections import deque
from datetime import UTC, datetime
from typing import Any

import attrs
import numpy as np
import prometheus_client as prometheus

from audiograph.core.clock import Clock
from audiograph.core.ends import Decoder, Samples
from audiograph.core.events import Event
from audiograph.core.frames import Outputs
from audiograph.graph.node import Node
from audiograph.runtime.graph import Graph

WAITING_SECONDS = 2  # of a client's audio; past it, the server stops reading from that client
WAITING_MESSAGES = 256  # for a client; past it, its stream pauses
_TURN_SECONDS = 0.16  # the most of one client's audio in a step, so that a fast one delays no other


@attrs.define(eq=False)
class Client:
    slot: int
    wants: dict[str, str]  # from the type of a message to the node whose frames it carries
    clock: Clock
    news: deque[tuple[Event, bool]] = attrs.Factory(deque)  # onsets and events that wait for their time
    audio: Samples = attrs.Factory(lambda: np.zeros(0, np.float32))
    heard: int = 0
    ending: bool = False
    gone: bool = False
    outbox: deque[str | None] = attrs.Factory(deque)  # None: no more will come
    has_room: asyncio.Event = attrs.Factory(asyncio.Event)
    has_mail: asyncio.Event = attrs.Factory(asyncio.Event)

    def post(self, message: dict[str, Any] | None) -> None:
        self.outbox.append(None if message is None else json.dumps(message, separators=(",", ":")))
        self.has_mail.set()

    def announce(self) -> None:
        """Post the news whose time is known."""
        self.clock.check()
        while self.news and self.clock.timed and self.news[0][0].onset <= self.clock.timed:
            event, ended = self.news.popleft()
            start = datetime.fromtimestamp(self.clock.timeline.origin_at(event.onset), UTC)
            self.post({"type": "event" if ended else "onset", **event.fields(ended, start)})


class Hub:
    """Only `run` touches the streams, so a slot is never reset in the middle of a step."""

    def __init__(self, graph: Graph, slots: int) -> None:
        pipeline = graph.pipeline
        self.graph, self.decoders = graph, pipeline.named(Decoder)
        scores = [pipeline.parts[name].inputs[0] for name in self.decoders] or pipeline.heads
        features = [name for name in pipeline.named(Node) if not graph.nodes[name].output.is_audio]
        self.offers = {kind: names[0] for kind, names in (("scores", scores), ("features", features)) if names}
        self.streams = graph.streams(slots, outputs=list(dict.fromkeys([*self.decoders, *self.offers.values()])))
        self.clients: dict[int, Client] = {}
        self.wake = asyncio.Event()
        self.metrics = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        prometheus.Gauge("audiograph_streams", "Open streams.", registry=registry).set_function(
            lambda: len(self.clients)
        )
        self._refused = prometheus.Counter("audiograph_refused_streams", "For want of a slot.", registry=registry)
        self._seconds = prometheus.Counter("audiograph_audio_seconds", "Of all streams.", registry=registry)
        self._events = prometheus.Counter("audiograph_events", "That have ended.", ["label"], registry=registry)
        buckets = [0.00025 * 2**n for n in range(12)]
        self._steps = prometheus.Histogram("audiograph_step_seconds", "Of a batch.", buckets=buckets, registry=registry)

    def join(self, wanted: list[str]) -> Client | None:
        slot = next((slot for slot in range(len(self.streams.slots)) if slot not in self.clients), None)
        if slot is None:
            self._refused.inc()
            return None
        wants = {kind: self.offers[kind] for kind in wanted if kind in self.offers}
        self.clients[slot] = Client(slot, wants, Clock(f"stream {slot}"))
        return self.clients[slot]

    async def feed(self, client: Client, samples: Samples) -> None:
        if len(samples):
            client.clock.arrived(len(samples) / self.graph.sample_rate)
        client.audio = np.concatenate([client.audio, samples])
        self.wake.set()
        while len(client.audio) > WAITING_SECONDS * self.graph.sample_rate + self.streams.block:
            client.has_room.clear()
            with client.clock.waiting():
                await client.has_room.wait()

    async def run(self) -> None:
        while True:
            await self.wake.wait()
            self.wake.clear()
            for client in [each for each in self.clients.values() if each.gone]:
                self.streams.reset(client.slot)
                del self.clients[client.slot]
            ready = [each for each in self.clients.values() if len(each.outbox) < WAITING_MESSAGES]
            chunks = {client.slot: chunk for client in ready if len(chunk := self._take(client))}
            if chunks:
                began = time.perf_counter()
                # A compiled step is shorter than a thread's hand-over is worth.
                outputs = (
                    self.streams.push(chunks)
                    if self.streams.engine.compiled
                    else await asyncio.to_thread(self.streams.push, chunks)
                )
                self._steps.observe(time.perf_counter() - began)
                self._seconds.inc(sum(map(len, chunks.values())) / self.graph.sample_rate)
                for slot in chunks:
                    self._deliver(self.clients[slot], outputs)
                self.wake.set()
            for client in [each for each in ready if each.ending and len(each.audio) < self.streams.block][:1]:
                client.ending, client.heard = False, client.heard + len(client.audio)
                client.clock.finish()
                self._deliver(client, await asyncio.to_thread(self.streams.finish, client.slot, client.audio))
                client.post({"type": "end", "seconds": client.heard / self.graph.sample_rate})
                client.post(None)
                self.wake.set()
            await asyncio.sleep(0)

    def _take(self, client: Client) -> Samples:
        block = self.streams.block
        size = min(len(client.audio), max(block, int(_TURN_SECONDS * self.graph.sample_rate))) // block * block
        chunk, client.audio = client.audio[:size], client.audio[size:]
        client.heard += size
        client.has_room.set()
        return chunk

    def _deliver(self, client: Client, outputs: Outputs) -> None:
        for kind, name in client.wants.items():
            if outputs[name].counts[client.slot]:
                frames, time = outputs[name], outputs[name].spec.seconds(outputs[name].starts[client.slot])
                values = frames.row(client.slot).flatten(1).double().numpy().round(4 if kind == "scores" else 2)
                client.post({"type": kind, "time": round(time, 6), "values": np.nan_to_num(values).tolist()})
        for event, ended in (each for name in self.decoders for each in outputs[name].news(client.slot)):
            client.news.append((event, ended))
            self._events.labels(event.label).inc(ended)
        if client.news:
            client.announce()
            client.has_mail.set()
