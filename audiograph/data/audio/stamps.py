"""Holding decoded frames to their timestamps, through jitter, drift, resets and corrupt values."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from audiograph.data.audio.timeline import Gap

# All in seconds.
DRIFT = 0.1  # how far the audio may creep from its timestamps
_LEAST_GAP = 0.015  # less is rounding, or a codec's overlap
_MOST_JITTER = 0.25
_RESET = 1.0  # timestamps that go further back have started anew
_PROOF, _LONG_PROOF, _LIVE_PROOF = 1.0, 10.0, 0.25  # the audio that must agree with a jump
_LONE_GAP = 10.0  # the most that the last frame is believed on its own


class Stamped(NamedTuple):
    frame: Any  # None if its packet could not be decoded
    time: float | None
    seconds: float


def on_time(frames: Iterator[Stamped], origin: float | None, live: bool) -> Iterator[Any]:
    """The frames, with a `Gap` wherever time is missing. `origin` is the timestamp at which the recording starts.

    A jump is believed only if the frames after it agree, and frames are held back only to see that.
    """
    ahead: deque[Stamped] = deque()
    due: float | None = None  # the timestamp that follows from the audio so far
    first = steady = repeated = 0.0
    tolerance = DRIFT if live else _LEAST_GAP
    while (each := ahead.popleft() if ahead else next(frames, None)) is not None:
        frame, time, seconds = each
        if time is not None and frame is not None:
            tolerance = max(tolerance, 0.75 * seconds)
            if due is None:
                due = first = time
                if origin is not None and time - origin > DRIFT:
                    yield Gap(time - origin, lost=False)
            late = time - due
            sudden = late - steady > tolerance
            if abs(late) > DRIFT or (sudden and late > tolerance):
                jump = _lasting(late, due + seconds, frames, ahead, live)
                if jump > tolerance:
                    yield Gap(jump, lost=sudden)
                elif jump < -DRIFT:
                    is_reset = live or jump < -_RESET or time < first + DRIFT
                    repeated = 0 if is_reset else -jump
                else:
                    jump = 0
                    tolerance = max(tolerance, abs(late)) if abs(late) < _MOST_JITTER else tolerance
                due, late = due + jump, late - jump
            steady = late
        due = None if due is None else due + seconds
        if repeated > seconds / 2:
            repeated -= seconds
        else:
            if repeated and due is not None:  # frames are dropped whole, and the rest stays owed
                due, steady, repeated = due + repeated, steady - repeated, 0
            yield Gap(seconds) if frame is None else frame


def _lasting(late: float, due: float, frames: Iterator[Stamped], ahead: deque[Stamped], live: bool) -> float:
    """How much of a frame's lateness the next frames share. They are `due` from then on, and wait in `ahead`."""
    end = due + (_LIVE_PROOF if live else _LONG_PROOF if late > _RESET else _PROOF)
    count = 0
    while due < end and count < 4096:
        if count == len(ahead):
            if (following := next(frames, None)) is None:
                return late if abs(late) > DRIFT and (count or late < _LONE_GAP) else 0
            ahead.append(following)
        frame, time, seconds = ahead[count]
        if time is not None and frame is not None:
            if (time - due) * late <= 0 or abs(time - due) < _LEAST_GAP:
                return 0
            late = min(late, time - due, key=abs)
        due, count = due + seconds, count + 1
    return late
