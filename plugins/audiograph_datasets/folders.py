"""Datasets whose labels are the names of folders."""

import re
from collections.abc import Iterator

import audiograph as ag

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "validation")


class FolderPerClass(ag.DatasetReader):
    """`dog/1.wav`, or `train/dog/1.wav` beside `test/dog/2.wav`."""

    rank = 90

    def recognises(self) -> bool:
        return self.path.is_dir() and any(self.clips())

    def clips(self) -> Iterator[ag.Clip]:
        for path in ag.find_audio(self.path):
            folders = path.relative_to(self.path).parts[:-1]
            if len(folders) > 1 and folders[0].lower() in SPLITS:
                yield ag.Clip(path, (folders[1],), split=SPLITS[folders[0].lower()])
            elif folders:
                yield ag.Clip(path, (folders[0],))


class Esc10(ag.DatasetReader):
    """ESC-10 as released in 2015: `001 - Dog bark/1-100032-A.ogg` is of fold 1 and source 100032."""

    rank = 80
    _NAME = re.compile(r"\d{3} - (?P<label>[^/]+)/(?P<fold>\d)-(?P<source>\d+)-[A-Z]\.\w+")

    def recognises(self) -> bool:
        return self.path.is_dir() and 0 < len(list(self.clips())) == len(ag.find_audio(self.path))

    def clips(self) -> Iterator[ag.Clip]:
        for path in ag.find_audio(self.path):
            if name := self._NAME.fullmatch(path.relative_to(self.path).as_posix()):
                yield ag.Clip(path, (name["label"],), fold=int(name["fold"]), source=name["source"])
