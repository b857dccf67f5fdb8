"""Decoded audio that is kept from one run to the next, under the hash of each file's bytes."""

import contextlib
import hashlib
import os
import shutil
import threading
import time
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import BinaryIO

from audiograph.core.errors import AudiographError
from audiograph.core.files import cache_folder, content_hash, stamp, whole_file

_SIZE_VARIABLE, _USUAL_GB = "AUDIOGRAPH_AUDIO_CACHE_GB", 10
_DISK_SHARE = 0.25  # of the space that is free, at most
_BUFFER = 2**22  # bytes


class AudioCache:
    """To stay within its size, it drops what was used longest ago, but nothing that has been used since it was opened.

    So a dataset that is too large keeps its first part, where dropping in turn would keep nothing of use.
    """

    def __init__(self) -> None:
        self._folder, self._opened = cache_folder("decoded"), time.time_ns()
        self._most, self._used = _wanted_size(), 0
        self._old: list[tuple[Path, int, int]] | None = None  # with size and time; the one used longest ago is last
        self._lock = threading.Lock()
        if not self._most:
            self._make_room(0)

    def place(self, path: Path, *how: object) -> Path | None:
        """Where the file is kept once it is decoded in the way `how`. None if it cannot be."""
        if not self._most or not os.path.isfile(path):
            return None
        try:
            content = content_hash(path)
        except OSError:  # decoding will report it
            return None
        return self._folder / hashlib.sha256(ascii((content, _decoders(), path.name, how)).encode()).hexdigest()[:32]

    def copy_out(self, place: Path, file: BinaryIO) -> bool:
        """Add what is kept at `place` to `file`. False if nothing whole is."""
        with contextlib.suppress(FileNotFoundError), place.open("rb") as kept:
            if int.from_bytes(kept.read(8), "little") == os.fstat(kept.fileno()).st_size - 8 > 0:
                shutil.copyfileobj(kept, file, _BUFFER)
                self._mark_used(place)
                return True
        return False

    def keep(self, place: Path, file: BinaryIO, start: int) -> None:
        """Keep what `file` holds from `start` to its end, if there is room."""
        size = file.seek(0, os.SEEK_END) - start
        with self._lock:
            if fits := self._make_room(size + 8):
                self._used += size + 8
        if fits:
            # To wait for the disk would take longer than decoding a short clip.
            with contextlib.suppress(OSError), whole_file(place, sync=False) as kept:
                file.seek(start)
                kept.write(size.to_bytes(8, "little"))  # which shows whether a power cut has left it whole
                shutil.copyfileobj(file, kept, _BUFFER)
            self._mark_used(place)
            file.seek(0, os.SEEK_END)

    def _mark_used(self, place: Path) -> None:
        with contextlib.suppress(OSError):
            os.utime(place, ns=(now := time.time_ns(), now))

    def _make_room(self, size: int) -> bool:
        if self._old is None:  # a run that adds nothing need not look at every file
            stamps = [(path, own[0], own[1]) for path in self._folder.iterdir() if (own := stamp(path))]
            self._old, self._used = sorted(stamps, key=lambda each: -each[2]), sum(each[1] for each in stamps)
            self._most = min(self._most, _DISK_SHARE * (shutil.disk_usage(self._folder).free + self._used))
        while size <= self._most < self._used + size and self._old:
            path, freed, _ = self._old.pop()
            if (stamp(path) or [0, 0])[1] < self._opened:
                with contextlib.suppress(OSError):
                    path.unlink(missing_ok=True)
                    self._used -= freed
        return self._used + size <= self._most


def _wanted_size() -> float:
    text = os.environ.get(_SIZE_VARIABLE) or str(_USUAL_GB)
    if not text.replace(".", "", 1).isdecimal():
        raise AudiographError(f"{_SIZE_VARIABLE} must be a number of gigabytes, not `{text}`.")
    return float(text) * 1e9


@cache
def _decoders() -> str:
    """Changes with the code and the libraries that decode."""
    package = Path(__file__).parents[1]
    code = b"".join(
        path.read_bytes() for path in (*sorted(package.glob("data/audio/*.py")), package / "core/samples.py")
    )
    return " ".join([hashlib.sha256(code).hexdigest(), *map(metadata.version, ("av", "soundfile", "soxr"))])
