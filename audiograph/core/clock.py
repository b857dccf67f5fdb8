"""The time of day of live audio, worked out from when it arrives.

The *origin* is when a stream would have begun, had it come this far without a loss and at exactly its rate. Each
arrival bounds it: audio is recorded before it arrives. A burst lowers that bound until it has caught up, a delay
raises it for a while, and a loss raises it for good. So when arrivals stray from the origin, their time stays open
until they level off.
"""

import bisect
import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import attrs

PATIENCE = 1.0  # seconds without catching up, after which a burst is over
MOST_OPEN = 60.0  # seconds of audio whose time may stay open; a longer burst is a file
_LONGEST_OPEN = 10.0  # on the wall clock
_IN_STEP = 0.5  # how far an arrival may stray from the origin
_NOTICEABLE = 0.05
_DRIFT_PERIOD = 5.0
_KEPT_ORIGINS = 4096  # hours at the least, for the onset of a long event
log = logging.getLogger(__name__)


def now() -> float:
    return time.time()


class Timeline:
    """The origin of each stretch of a recording, in seconds since 1970."""

    def __init__(self) -> None:
        self._origins: deque[tuple[float, float]] = deque(maxlen=_KEPT_ORIGINS)

    def mark(self, seconds: float, origin: float) -> None:
        """The audio from `seconds` on has this origin."""
        if not self._origins or abs(origin - self._origins[-1][1]) > 1e-3:
            self._origins.append((seconds, origin))

    def origin_at(self, seconds: float) -> float:
        if seconds >= (last := self._origins[-1])[0]:
            return last[1]
        origins = self._origins.copy()  # a source's thread may be adding to them
        return origins[max(0, bisect.bisect(origins, (seconds, math.inf)) - 1)][1]


@attrs.define
class _Stray:
    """Arrivals that are out of step."""

    began: float
    origin: float  # the lowest that they have shown
    level_since: float
    steady: bool = False  # whether more audio has come since, at the pace of real time
    overdue: bool = False


class Clock:
    """Times one connection's audio. The first `timed` of its `seconds` are in the `timeline`, and stay as they are."""

    def __init__(self, name: str, patience: float = PATIENCE) -> None:
        self.name, self.patience, self.timeline = name, patience, Timeline()
        self.seconds = self.timed = 0.0
        self.origin: float | None = None
        self.live_origin: float | None = None  # the last that audio at the pace of real time has borne out
        self._stray: _Stray | None = None
        self._period, self._period_origin = 0.0, math.inf
        self._waiting = False

    def arrived(self, seconds: float) -> None:
        """Call it as soon as this much more audio is there."""
        self.check()
        self.seconds += seconds
        moment = now()
        origin = moment - self.seconds
        if self.origin is not None and abs(origin - self.origin) <= _IN_STEP:
            self._stray, self.live_origin = None, self.origin
            self._follow_drift(moment, origin, self.origin)
            return
        if self.origin is not None and origin < self.origin:
            self.live_origin = None
        stray = self._stray = self._stray or _Stray(moment, origin, moment)
        if origin < stray.origin - _NOTICEABLE:
            stray.origin, stray.level_since, stray.steady = origin, moment, False
        elif moment - stray.level_since >= PATIENCE / 2 and origin < stray.origin + _IN_STEP / 2:
            stray.steady = True
        self.check()

    def check(self) -> None:
        """Call it now and then while some audio is not timed, since a pause also ends a burst."""
        if (stray := self._stray) is None:
            return
        moment = now()
        if not self._waiting and moment - stray.level_since >= self.patience:
            self._settle(stray)
        elif stray.overdue or moment - stray.began > _LONGEST_OPEN or self.seconds - self.timed >= MOST_OPEN:
            stray.overdue = True
            self._time(self.origin or stray.origin)

    def finish(self) -> None:
        """No more will come. Audio that has not levelled off follows on from what came before it."""
        if (stray := self._stray) is not None and stray.steady:
            self._settle(stray)
        elif stray is not None:
            self._time(self.origin or stray.origin)
        self._stray = None

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Around a wait for the model. What arrives late because of it says nothing of the sender."""
        self._waiting = True
        try:
            yield
        finally:
            self._waiting = False
            if self._stray is not None:
                self._stray.level_since, self._stray.steady = now(), False

    def _settle(self, stray: _Stray) -> None:
        if stray.steady:
            if self.live_origin is not None and (lost := stray.origin - self.live_origin) > _IN_STEP:
                log.warning("%s: %.2f s of audio were lost at %.2f s.", self.name, lost, self.timed)
            self.live_origin = stray.origin
        self._stray = None
        self._time(stray.origin)
        self._period, self._period_origin = now(), math.inf

    def _follow_drift(self, moment: float, arrival: float, origin: float) -> None:
        """The promptest arrival of each period is the least delayed."""
        self._period_origin = min(self._period_origin, arrival)
        if moment - self._period >= _DRIFT_PERIOD:
            if abs(self._period_origin - origin) > _NOTICEABLE:
                origin = self._period_origin
            self._period, self._period_origin = moment, math.inf
        self._time(origin)

    def _time(self, origin: float) -> None:
        self.timeline.mark(self.timed, origin)
        self.origin, self.timed = origin, self.seconds
