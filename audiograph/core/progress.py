from typing import Protocol


class Progress(Protocol):
    def __call__(self, what: str, done: int, total: int, note: str = "") -> None:
        """Told as long work goes on."""


def unwatched(what: str, done: int, total: int, note: str = "") -> None:
    pass
