"""Finding the files below a folder."""

import os
from pathlib import Path

from audiograph.data.audio import AUDIO_ENDINGS


def find_audio(folder: Path) -> list[Path]:
    """The audio files below a folder, in order, without what operating systems leave there."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not is_litter(name)]
        found += [Path(parent, n) for n in files if not is_litter(n) and Path(n).suffix.lower() in AUDIO_ENDINGS]
    return sorted(found)


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "$RECYCLE.BIN", "@eaDir", "Thumbs.db", "desktop.ini")
