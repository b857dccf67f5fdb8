"""Timing contestants in turns, so that a change in the machine's speed hits them all."""

import statistics
import time

import numpy as np

RATE = 16000


def race(contestants, rounds=7, seconds=0.25):
    """The median time of a call, for each of `{name: function}`."""
    times = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, function in contestants.items():
            time.sleep(0.2)  # the last contestant's threads may still be spinning
            function()
            calls, begin = [], time.perf_counter()
            while not calls or time.perf_counter() - begin < seconds:
                start = time.perf_counter()
                function()
                calls.append(time.perf_counter() - start)
            times[name].append(statistics.median(calls))
    return {name: statistics.median(found) for name, found in times.items()}


def row(work, times, must, aim):
    """A table row that sets `times["audiograph"]` against the fastest of the others."""
    others = {name: seconds for name, seconds in times.items() if name != "audiograph"}
    best = min(others, key=others.get)
    ours = times["audiograph"]
    return work, show(ours), f"{best}: {show(others[best])}", f"{others[best] / ours:.2f}x", must, aim


def show(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def noise(*shape):
    return np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32)
