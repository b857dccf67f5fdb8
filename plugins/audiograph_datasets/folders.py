"""Datasets whose labels are the names of folders."""

import re
from collections.abc import Iterator

import audiograph as ag
from audiograph_datasets.columns import SPLITS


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
            elif folders and folders[0] != "_background_noise_":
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


class SpeechCommands(ag.DatasetReader):
    """A folder for each word, with `validation_list.txt` and `testing_list.txt`. The speaker is the source."""

    rank = 20

    def recognises(self) -> bool:
        return (self.path / "testing_list.txt").is_file() or (self.path / "validation_list.txt").is_file()

    def clips(self) -> Iterator[ag.Clip]:
        splits: dict[str, str] = {}
        for name, split in (("validation_list.txt", "validation"), ("testing_list.txt", "test")):
            if (self.path / name).is_file():
                lines = ag.read_text(self.path / name).replace("\\", "/").lower().splitlines()
                splits |= {line.strip().rpartition(".")[0]: split for line in lines}
        for path in ag.find_audio(self.path):
            word = path.parent.name
            if path.parent != self.path and word != "_background_noise_":
                split = splits.get(f"{word}/{path.stem}".lower(), "train")
                yield ag.Clip(path, (word,), split=split, source=path.stem.partition("_nohash_")[0])
