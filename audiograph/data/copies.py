"""Telling the audio that `run` wrote from the recordings that it was made of."""

import os
import re
import zlib
from collections import defaultdict
from pathlib import Path

_NOTE = re.compile(rb"Made by audiograph from [0-9a-f]{8}")


def copy_note(original: Path) -> str:
    """For a copy's header. It stands for the original's folder and name, and does not show them."""
    name = "/".join(original.absolute().parts[-2:])
    return f"Made by audiograph from {zlib.crc32(os.fsencode(name)):08x}"


def find_copies(root: Path, audio: list[str]) -> set[str]:
    """Those of the recordings below `root` whose originals are there too. Most folders cost one header."""
    by_folder = defaultdict(list)
    for name in audio:
        by_folder[name.rpartition("/")[0]].append(name)
    notes = {name: _note_in(root / name) for own in by_folder.values() if _note_in(root / own[0]) for name in own}
    originals = {copy_note(root / name) for name in audio if not notes.get(name)} if notes else set()
    return {name for name, note in notes.items() if note in originals}


def _note_in(path: Path) -> str | None:
    if path.suffix != ".wav" or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with path.open("rb") as file:
        found = _NOTE.search(file.read(256))
    return found[0].decode() if found else None
