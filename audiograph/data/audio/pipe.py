"""The bytes of a pipe, one file at a time."""

import io
from typing import BinaryIO

from audiograph.data.audio.joined import FLAC_START
from audiograph.data.audio.wav import WAV_MARKS, data_range, is_chunk, riff_size

HEAD_BYTES = 2**16
_FLAC_START_BYTES = 8


class Pipe:
    """Reads what is there without waiting for more, and stops before the metadata that follows a WAV's audio."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self._held = pipe, b""
        self._begin()

    def next_file(self) -> bool:
        """Move on to the WAV or FLAC file that follows this one, if there is one."""
        if not self._ended:
            return False
        rest = max(0, self._room) if self.audio else 0
        while len(self._held) < rest + 13 and self._more():
            pass
        self._held = self._held[rest:].removeprefix(b"\0")
        if not self._held.startswith((*WAV_MARKS, b"fLaC")):
            return False
        self._begin()
        return True

    def _begin(self) -> None:
        self.done, self._ended = 0, False
        while len(self._held) < 12 or (self._held[:4] in WAV_MARKS and data_range(io.BytesIO(self._held)) is None):
            if len(self._held) > 16 * HEAD_BYTES or not self._more():
                break
        self.head, self.audio = self._held[:512], data_range(io.BytesIO(self._held))
        self._end = self.audio[1] if self.audio else None
        self._room = min(riff_size(self.head) - (self._end or 0), 2**24)

    def _more(self) -> bool:
        data = self._pipe.read(HEAD_BYTES)
        self._held += data
        return bool(data)

    def _flac_bytes(self) -> int:
        """How many of the held bytes are surely not of the next file."""
        while len(self._held) < _FLAC_START_BYTES and self._more():
            pass
        if found := FLAC_START.search(self._held, 0 if self.done else 1):
            return found.start()
        doubtful = self._held.find(b"f", max(1, len(self._held) - _FLAC_START_BYTES + 1))
        return len(self._held) if doubtful < 0 else doubtful

    def read(self, size: int) -> bytes:
        if self.done == self._end:
            while len(self._held) < 9 and self._more():
                pass
            is_next = self._held[:5].removeprefix(b"\0").startswith(WAV_MARKS)
            self._ended = len(self._held) < 9 or is_next or is_chunk(self._held, self._room)
        elif self.head.startswith(b"fLaC") and not self._ended:
            size = min(size, self._flac_bytes())
            self._ended = size == 0
        if self._ended or not (self._held or self._more()):
            return b""
        if self._end is not None and self.done < self._end:
            size = min(size, self._end - self.done)
        data, self._held = self._held[:size], self._held[size:]
        self.done += len(data)
        return data
