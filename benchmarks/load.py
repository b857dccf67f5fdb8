"""Real-time clients of `audiograph serve detect` on loopback, while others join, stall and drop.

The server has one core and the clients another. Each client sends its own stretch of audio in 80 ms messages,
and must get exactly the onsets and events that the model gives for that audio offline.
"""

import asyncio
import contextlib
import functools
import json
import os
import re
import subprocess
import time

import numpy as np
import torch
import websockets

import audiograph as ag
import inputs
from timing import AUDIOGRAPH, RATE, show

HEADER = ("streams", "server's share of a core", "median delay", "99th percentile", "events right")
SECONDS, CHUNK = 10, 1280


@contextlib.contextmanager
def serving(*options):
    with subprocess.Popen([*AUDIOGRAPH, "serve", "detect", "--port", "0", *options], stderr=subprocess.PIPE) as server:
        try:
            yield (
                next(found[1] for line in server.stderr if (found := re.search(r"http://(\S+)", line.decode()))),
                server.pid,
            )
        finally:
            server.terminate()


async def steady(url, audio, start, wait):
    """The events, and each one's delay from the sending of the last audio that it needed."""
    sent, events, delays = [], [], []
    async with websockets.connect(url, proxy=None, compression=None) as socket:

        async def send():
            for number, chunk in enumerate(audio.reshape(-1, CHUNK)):
                await asyncio.sleep(start + number * CHUNK / RATE - time.monotonic())
                sent.append(start + number * CHUNK / RATE)
                await socket.send(chunk.tobytes())
            await socket.send("end")

        sending = asyncio.create_task(send())
        async for text in socket:
            if (message := json.loads(text))["type"] == "event":
                events.append((message["label"], message["onset"], message["offset"]))
                needed = (round((message["offset"] + wait) * RATE) - 1) // CHUNK
                delays += [time.monotonic() - sent[needed]] if needed < len(sent) else []
        await sending
    return events, delays


async def unruly(url, random):
    while True:
        socket = await websockets.connect(f"{url}&scores=1", proxy=None)
        await socket.send(random.normal(0, 0.1, 8000).astype(np.float32).tobytes())
        await asyncio.sleep(random.uniform(0.2, 3))
        socket.transport.abort()


async def crowd(url, audios, wait):
    random = np.random.default_rng(0)
    others = [asyncio.create_task(unruly(url, random)) for _ in range(8)]
    found = await asyncio.gather(
        *(steady(url, audio, time.monotonic() + 1 + random.random(), wait) for audio in audios)
    )
    for task in others:
        task.cancel()
    return found


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as file:  # noqa: PTH123
        return sum(map(int, file.read().split()[13:15])) / os.sysconf("SC_CLK_TCK")


@functools.cache
def scenes():
    """Each client's audio, its events offline, and how long after its offset an event can be known."""
    graph, scene = ag.load("detect"), inputs.scene(RATE)
    decoder = graph.pipeline.nodes["events"].instance
    wait = float((decoder.min_gap - 1) / graph.scores.rate + graph.plan().latency("scores"))

    @functools.cache
    def of_client(n):
        audio = np.roll(scene, -1499 * (n % 8) - 192_000 * (n % 2) - n)[: SECONDS * RATE]
        with torch.no_grad():
            return audio, [tuple(event.fields().values())[:3] for event in graph(audio[None])["events"][0]]

    return of_client, wait


def trial(count, workers=1):
    """The delays; how many events were right, and of how many; the server's and the clients' shares of a core."""
    (of_client, wait), cores = scenes(), sorted(os.sched_getaffinity(0))
    audios, wanted = zip(*map(of_client, range(count)), strict=True)
    os.sched_setaffinity(0, cores[:workers])  # the server's threads inherit it
    with serving("--streams", str(count + 16), "--workers", str(workers)) as (address, pid):
        os.sched_setaffinity(0, cores[workers:] or cores)
        before, began = np.array([cpu_seconds(pid), time.process_time()]), time.monotonic()
        found = asyncio.run(crowd(f"ws://{address}/stream?encoding=f32le", audios, wait))
        shares = ([cpu_seconds(pid), time.process_time()] - before) / (time.monotonic() - began - 1)
    os.sched_setaffinity(0, cores)
    right = sum(len(theirs) for (ours, _), theirs in zip(found, wanted, strict=True) if ours == theirs)
    return np.concatenate([own for _, own in found]), right, sum(map(len, wanted)), *shares


def rows():
    for count in (16, 64, 128, 192, 256):
        delays, right, total, share, _ = trial(count)
        yield str(count), f"{share:.0%}", *map(show, np.percentile(delays, [50, 99])), f"{right} of {total}"
