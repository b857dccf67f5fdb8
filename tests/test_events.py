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


def reference(scores, smoothing, min_duration, min_gap, lead):
    smooth = [np.mean(scores[max(0, n + 1 - smoothing) : n + 1]) for n in range(len(scores))]
    active = [False]
    for score in smooth:
        active.append(score >= (0.4 if active[-1] else 0.6))
    runs = []
    for start, stop in np.flatnonzero(np.diff([*active, False])).reshape(-1, 2):
        if runs and start - runs[-1][1] < min_gap:
            runs[-1][1] = stop
        else:
            runs.append([start, stop])
    runs = [(start, stop) for start, stop in runs if stop - start >= min_duration]
    return [
        (next(n for n in range(max(0, start - lead), start + 1) if min(smooth[n : start + 1]) >= 0.4) / 10, stop / 10)
        for start, stop in runs
    ]


@given(
    st.lists(st.sampled_from([0, 0.5, 1]), max_size=40),
    st.sampled_from([1, 3]),
    st.integers(1, 4),
    st.integers(1, 4),
    st.integers(0, 3),
    st.integers(1, 9),
)
def test_any_chunking_gives_the_events_of_the_whole(scores, smoothing, min_duration, min_gap, lead, size):
    tracker = decoder(smoothing=smoothing, min_duration=min_duration, min_gap=min_gap, lead=lead).start()
    column = np.array(scores, np.float32)[:, None]
    pushed = [tracker.push(column[n : n + size]) for n in range(0, len(scores), size)]
    begun, ended = (list(itertools.chain(*each)) for each in zip(*pushed, tracker.push(column[:0], 99), strict=True))
    expected = reference(scores, smoothing, min_duration, min_gap, lead)
    assert [(event.onset, event.offset) for event in ended] == expected
    assert [event.onset for event in begun] == [event.onset for event in ended]


def test_an_onset_is_told_at_once_and_the_event_when_it_ends():
    tracker = decoder().start()
    assert tracker.push(np.array([[0.0], [0.75]])) == ([ag.Event("a", 0.1, 0.2, 0.75)], [])
    assert tracker.push(np.array([[1.0], [0.5], [0.25]])) == ([], [ag.Event("a", 0.1, 0.4, 1.0)])


def test_a_lead_moves_the_onset_and_not_its_report():
    tracker = decoder(lead=2, min_duration=2).start()
    assert tracker.push(np.array([[0.5], [0.5], [0.5], [0.75]])) == ([], [])
    assert tracker.push(np.array([[0.75]])) == ([ag.Event("a", 0.1, 0.5, 0.75)], [])


def test_off_follows_on_by_its_share():
    config = EventDecoder.Config(on=0.8, off_share=0.25)
    ended = EventDecoder(config, SPEC).start().push(np.array([[1.0], [0.25], [0.125]]))[1]
    assert ended == [ag.Event("a", 0, 0.2, 1.0)]


def test_classify_reports_a_short_word_and_not_the_guess_of_its_first_frames():
    scores = np.full((25, 10), 0.1)
    scores[:2], scores[12:22] = np.eye(10)[[0, 0]], np.eye(10)[3]
    ended = ag.load("classify").pipeline.parts["events"].instance.start().push(scores, 1.0)[1]
    assert [event.label for event in ended] == ["3"]


def test_thresholds_by_label_and_labels_to_keep():
    settings = {"events.on": {"Rain": 0, "Rooster": 0}, "events.labels": ["Rain", "Dog bark"]}
    assert [event.label for event in ag.load("detect", settings)(np.zeros((1, 16000)))["events"][0]] == ["Rain"]
    with pytest.raises(ag.PipelineError, match="Did you mean `Rain`"):
        ag.load("detect", {"events.labels": "Rian"})
