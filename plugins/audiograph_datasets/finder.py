"""Finding the recordings that tables name, and the tables themselves."""

import itertools
import logging
import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

import audiograph as ag

_TABLE_FOLDERS = {"meta", "metadata", "labels", "annotations", "tables", "selections"}
log = logging.getLogger("audiograph.datasets")


def find_tables(path: Path, endings: tuple[str, ...]) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = []
    for parent, folders, files in os.walk(path):
        # A feature store's own tables are no labels.
        folders[:] = [
            name for name in folders if not ag.is_litter(name) and not Path(parent, name, "store.json").exists()
        ]
        found += [Path(parent, name) for name in files if name.lower().endswith(endings) and not ag.is_litter(name)]
    return sorted(table for table in found if not table.name.lower().startswith(("readme", "licen")))


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", name.replace("\\", "/")).casefold()).parts


class Finder:
    """Looks beside the table, then in the working folder, then anywhere in the dataset."""

    def __init__(self, dataset: Path) -> None:
        self.root = dataset if dataset.is_dir() else dataset.absolute().parent
        if not dataset.is_dir() and self.root.name.lower() in _TABLE_FOLDERS:
            self.root = self.root.parent
        self.missing: dict[str, str] = {}

    @cached_property
    def audio(self) -> list[Path]:
        return ag.find_audio(self.root)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self.audio:
            found[_parts(path.stem)[-1]].append(path)
        return found

    def named(self, name: str, table: Path, place: str) -> Path | None:
        """The recording that a table's cell names. Its path may be from another computer."""
        relative = name.replace("\\", "/")
        for path in (table.parent / relative, *([Path(relative)] if "/" in relative else [])):
            if os.path.isfile(path):
                return path
        *folders, last = _parts(name) or ("",)
        candidates = self._by_stem.get(PurePosixPath(last).stem) or self._by_stem.get(last, [])
        candidates = [path for path in candidates if _parts(path.name) == (last,)] or candidates
        found = self._closest(candidates, tuple(folders), place)
        if found is None and os.path.isfile(relative):
            return Path(relative)
        if found is None:
            self.missing.setdefault(name, place)
        return found

    def beside(self, table: Path) -> Path | None:
        """The recording of a table such as `rec.txt`, `rec_labels.txt` or `rec.Table.1.selections.txt`."""
        name = _parts(table.name)[-1]
        stems = (
            name[:end]
            for end in range(len(name) - 1, 0, -1)
            if name[end] == "." or name[end:].startswith(("_label", " label", "-label"))
        )
        candidates = next((self._by_stem[stem] for stem in stems if stem in self._by_stem), [])
        return self._closest(candidates, _parts(str(table.absolute().parent)), str(table))

    def _closest(self, candidates: list[Path], folders: tuple[str, ...], place: str) -> Path | None:
        def shared(path: Path) -> int:
            own = _parts(str(path.absolute().parent))
            return sum(itertools.takewhile(bool, map(str.__eq__, own[::-1], folders[::-1])))

        most = max(map(shared, candidates), default=0) if len(candidates) > 1 else None
        best = [path for path in candidates if most is None or shared(path) == most]
        if len(best) > 1:
            raise ag.AudiographError(f"{place}: this could mean {best[0]} or {best[1]}. Give the folder and ending.")
        return best[0] if best else None

    def report(self, clips: list[ag.Clip], unlisted: bool) -> list[ag.Clip]:
        if self.missing:
            name, place = next(iter(self.missing.items()))
            message = f"{place}: `{name}` is not in {self.root}. {len(self.missing)} listed recordings are missing."
            if not clips:
                raise ag.AudiographError(message)
            log.error("%s", message)
        listed = {clip.path.absolute() for clip in clips}
        if unlisted and (skipped := [path for path in self.audio if path.absolute() not in listed]):
            log.warning("%d recordings have no labels and are skipped, such as %s.", len(skipped), skipped[0])
        return clips
