"""Many live streams of `detect` on one core."""

import audiograph as ag
from timing import noise, one_thread, race, row, show


def rows():
    graph, chunks = ag.load("detect"), noise(64, 2560)
    together, few, many, alone = (
        graph.streams(64),
        graph.streams(6),
        graph.streams(60),
        [graph.stream() for _ in chunks],
    )
    contestants = {
        "audiograph": lambda: together.push(chunks),
        "one after another": lambda: [stream.push(chunk) for stream, chunk in zip(alone, chunks, strict=True)],
        "few": lambda: few.push(chunks[:6]),
        "many": lambda: many.push(chunks[:60]),
    }
    with one_thread():
        times = race(contestants)
    six, larger = times.pop("few"), times.pop("many")
    yield row("64 live streams of `detect` at 160 ms, one core", times, "2x", "4x")
    yield "ten times the streams", show(larger), f"6 streams: {show(six)}", f"{larger / six:.1f}x the time", "11x", ""
