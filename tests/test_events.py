import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import audiograph as ag
from audiograph_sinks.events import EventDecoder

SPEC = ag.Spec((1,), Fraction(10), 16000, labels=("a",))


def decoder(**frames):
    return EventDecoder(
        EventDecoder.Config(0.6, 0.4, **{k: ag.Duration(f"{n} frames") for k, n in frames.items()}), SPEC
    )


def reference(scores, smoothing, min_duration, min_gap):
    active = [False]
    for n in range(len(scores)):
        active.append(np.mean(scores[max(0, n + 1 - smoothing) : n + 1]) >= (0.4 if active[-1] else 0.6))
    runs = []
    for start, stop in np.flatnonzero(np.diff([*active, False])).reshape(-1, 2):
        if runs and start - runs[-1][1] < min_gap:
            runs[-1][1] = stop
        else:
            runs.append([start, stop])
    return [(start / 10, stop / 10) for start, stop in runs if stop - start >= min_duration]


@given(
    st.lists(st.sampled_from([0, 0.5, 1]), max_size=40),
    st.sampled_from([1, 3]),
    st.integers(1, 4),
    st.integers(1, 4),
    st.integers(1, 9),
)
def test_any_chunking_gives_the_events_of_the_whole(scores, smoothing, min_duration, min_gap, size):
    tracker = decoder(smoothing=smoothing, min_duration=min_duration, min_gap=min_gap).start()
    column = np.array(scores, np.float32)[:, None]
    pushed = [tracker.push(column[n : n + size]) for n in range(0, len(scores), size)]
    begun, ended = (list(itertools.chain(*each)) for each in zip(*pushed, tracker.push(column[:0], 99), strict=True))
    assert [(event.onset, event.offset) for event in ended] == reference(scores, smoothing, min_duration, min_gap)
    assert [event.onset for event in begun] == [event.onset for event in ended]


def test_an_onset_is_told_at_once_and_the_event_when_it_ends():
    tracker = decoder().start()
    assert tracker.push(np.array([[0.0], [0.75]])) == ([ag.Event("a", 0.1, 0.2, 0.75)], [])
    assert tracker.push(np.array([[1.0], [0.5], [0.25]])) == ([], [ag.Event("a", 0.1, 0.4, 1.0)])


def test_thresholds_by_label_and_labels_to_keep():
    settings = {"events.on": {"Rain": 0, "Rooster": 0}, "events.labels": ["Rain", "Dog bark"]}
    assert [event.label for event in ag.load("detect", settings)(np.zeros((1, 16000)))["events"][0]] == ["Rain"]
    with pytest.raises(ag.PipelineError, match="Did you mean `Rain`"):
        ag.load("detect", {"events.labels": "Rian"})
