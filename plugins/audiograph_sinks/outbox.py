"""Sending on a thread, so that a slow or absent receiver never holds up the audio."""

import logging
import threading
import time
from collections import deque
from typing import Protocol

import attrs

# In seconds.
_SHORTEST_WAIT, _LONGEST_WAIT = 0.25, 5
_IDLE = 1
_REMINDER = 600
log = logging.getLogger("audiograph.sinks")


@attrs.frozen
class News:
    """An event has begun or ended. Without a `body`, that only changes a sensor."""

    source: str
    label: str
    ended: bool
    id: str
    body: bytes | None
    made: float = attrs.Factory(time.monotonic)


class Rejected(Exception):
    """The receiver will never take this one."""


class Link(Protocol):
    """The way to one receiver. An `OSError` means that it should be tried again; its text must hold no secret."""

    def send(self, news: News) -> None: ...

    def keep_alive(self) -> None:
        """Called about once a second while there is nothing to send."""

    def close(self) -> None: ...


class Outbox:
    """Sends in order, and tries again until it succeeds. When more than `size` wait, the oldest are lost."""

    def __init__(self, name: str, link: Link, size: int) -> None:
        self._name, self._link, self._size = name, link, size
        self._waiting: deque[News] = deque()
        self._changed = threading.Condition()
        self._closing = False
        self._lost = 0
        self._trouble: str | None = None  # why the last try failed
        self._said: dict[str, float] = {}
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def put(self, news: News, can_wait: bool) -> None:
        """A file `can_wait` for a receiver that is only slow."""
        with self._changed:
            if can_wait:
                self._changed.wait_for(lambda: len(self._waiting) < self._size or self._trouble)
            self._waiting.append(news)
            if len(self._waiting) > self._size:
                self._lose(self._waiting.popleft(), f"more than {self._size} events are waiting")
            self._changed.notify_all()

    def close(self, patience: float) -> None:
        """Send what waits, until nothing has gone out for `patience` seconds. Raises if any event was lost."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
            if self._waiting and self._trouble:
                log.info("%s: trying for %g s more to send what is waiting.", self._name, patience)
            while count := len(self._waiting):
                if not self._changed.wait_for(lambda: len(self._waiting) < count, patience):
                    self._lost += sum(news.body is not None for news in self._waiting)
                    self._waiting.clear()
            self._changed.notify_all()
        self._thread.join(_LONGEST_WAIT)
        if self._lost:
            events = "1 event was" if self._lost == 1 else f"{self._lost} events were"
            cause = f" ({self._trouble})" if self._trouble else ""
            raise ConnectionError(f"{self._name}: {events} not delivered{cause}.")

    def _work(self) -> None:
        pause = _SHORTEST_WAIT
        while True:
            with self._changed:
                if self._closing and not self._waiting:
                    break
                news = self._waiting[0] if self._waiting else None
            try:
                self._try(news)
                pause = _SHORTEST_WAIT
            except Exception as error:  # the thread must outlive whatever a receiver answers
                self._failed(error, pause)
                pause = min(2 * pause, 1 if self._closing else _LONGEST_WAIT)
        self._link.close()

    def _try(self, news: News | None) -> None:
        rejection = None
        try:
            if news is None:
                self._link.keep_alive()
            else:
                self._link.send(news)
        except Rejected as error:
            rejection = str(error)
        with self._changed:
            if self._trouble and not rejection:
                log.info("%s: it answers again.", self._name)
                self._said.pop(self._trouble, None)
            self._trouble = None
            if self._waiting and self._waiting[0] is news:
                self._waiting.popleft()
                if rejection:
                    self._lose(news, rejection)
            elif news is not None and news.body is not None and not rejection:
                self._lost -= 1  # it was pushed out of the queue while it was on its way
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._waiting or self._closing, _IDLE)

    def _failed(self, error: Exception, pause: float) -> None:
        with self._changed:
            self._trouble = (error.strerror or str(error)) if isinstance(error, OSError) else type(error).__name__
            self._warn(self._trouble, f"It is tried again, and events wait ({len(self._waiting)} now).")
            self._changed.notify_all()
            was_closing = self._closing
            self._changed.wait_for(lambda: self._closing and not (was_closing and self._waiting), pause)

    def _lose(self, news: News, cause: str) -> None:
        if news.body is not None:
            self._lost += 1
            self._warn(cause, f"Events are being lost: {self._lost} so far.")

    def _warn(self, cause: str, outcome: str) -> None:
        """Each cause is told at once, and then only now and then."""
        if cause not in self._said or time.monotonic() - self._said[cause] > _REMINDER:
            self._said[cause] = time.monotonic()
            log.warning("%s: %s. %s", self._name, cause, outcome)
