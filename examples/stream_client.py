"""Sends a file to `audiograph serve`, and prints its events: python stream_client.py FILE [URL]"""

import asyncio
import json
import sys

import soundfile
import websockets


async def main(path, url="ws://127.0.0.1:8000/stream"):
    audio, rate = soundfile.read(path, dtype="float32", always_2d=True)
    async with websockets.connect(f"{url}?rate={rate}&channels={audio.shape[1]}&encoding=f32le") as socket:

        async def send():
            for start in range(0, len(audio), 4096):
                await socket.send(audio[start : start + 4096].tobytes())
            await socket.send("end")

        sending = asyncio.create_task(send())
        async for text in socket:
            if json.loads(text)["type"] in ("event", "error"):
                print(text)
        await sending


asyncio.run(main(*sys.argv[1:]))
