"""What the names of folders say about the recordings in them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

import attrs

import audiograph as ag
from audiograph_datasets import names

_FORMATS = frozenset("wav mp3 flac ogg".split())  # classes only beside other classes
GENERIC = _FORMATS | frozenset("audio audios wavs recordings data dataset clips sounds files samples".split())
SPEECH_COMMANDS_LISTS = {"validation_list.txt": "validation", "testing_list.txt": "test"}
NO_EVENT = "nocall"  # BirdNET's word
_FOLD = re.compile(r"fold[ _-]?(\d{1,9})", re.IGNORECASE)
_ESC10 = re.compile(r"\d{3} - (?P<label>[^/]+)/(?P<fold>\d)-(?P<source>\d+)-[A-Z]\.\w+")
_EVENT_CLIP = re.compile(r"(.+/)[^/]+/[^/]*_\d+\.\d\ds\.wav")  # as `run --format clips` names them


@attrs.define
class Folder:
    name: str = ""  # of the class
    split: str | None = None
    fold: int | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """As BirdNET has it: `owl,frog` holds both, and `-owl` holds no owl. In `Chicken, rooster` a space follows."""
        parts = map(str.strip, re.split(r",(?! )", self.name))
        return tuple(sorted({part for part in parts if part[:1] not in ("", "-") and part.lower() != NO_EVENT}))


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def read_folders(audio: Iterable[str]) -> dict[str, Folder]:
    """For each folder with audio. Its class is the first name on the way that is no split, fold or generic word."""
    paths = {folder: folder.split("/") if folder else [] for folder in set(map(folder_of, audio))}
    siblings = defaultdict(set)
    for parts in paths.values():
        for depth, part in enumerate(parts):
            siblings[*parts[:depth]].add(part)
    splits = {above: _splits(own) for above, own in siblings.items()}
    folders = {}
    for path, parts in paths.items():
        folder = folders[path] = Folder()
        for depth, part in enumerate(parts):
            has_classes = not folder.name and depth + 1 < len(parts)
            if split := splits[*parts[:depth]].get(part) or (has_classes and names.split_named(part)):
                folder.split = split
            elif fold := _FOLD.fullmatch(part):
                folder.fold = int(fold[1])
            elif not folder.name and _is_class(part, siblings[*parts[:depth]]):
                folder.name = part
    return folders


def _is_class(name: str, siblings: Collection[str]) -> bool:
    if name.lower() in _FORMATS:
        return any(sibling.lower() not in GENERIC for sibling in siblings)
    return name.lower() not in GENERIC


def _splits(siblings: Collection[str]) -> dict[str, str | None]:
    """One `train` among other folders is a class."""
    within = {name: names.split_within(name) for name in siblings}
    if all(within.values()) and len(set(within.values())) > 1:
        return within
    exact = {name: split for name in siblings if (split := names.split_named(name))}
    return dict(exact) if len(exact) > 1 or len(exact) == len(siblings) else {}


def class_clips(root: Path, audio: list[str]) -> list[ag.Clip]:
    """The recordings that lie in a folder for their class."""
    esc10 = [found for name in audio if (found := _ESC10.fullmatch(name))]
    if len(esc10) == len(audio):
        return [ag.Clip(root / m[0], (m["label"],), fold=int(m["fold"]), source=m["source"]) for m in esc10]
    folders = {path: each for path, each in read_folders(audio).items() if each.name not in ("", "_background_noise_")}
    labels = {path: folder.labels for path, folder in folders.items()}
    listed = _speech_commands_splits(root)
    clips = []
    for name in audio:
        if (folder := folders.get(folder_of(name))) is None:
            continue
        clip = ag.Clip(root / name, labels[folder_of(name)], fold=folder.fold, split=folder.split)
        if listed is not None:
            split = listed.get(name.rpartition(".")[0].lower(), "train")
            clip = attrs.evolve(clip, split=split, source=clip.path.stem.partition("_nohash_")[0])
        clips.append(clip)
    return clips


def _speech_commands_splits(root: Path) -> dict[str, str] | None:
    lists = {root / name: split for name, split in SPEECH_COMMANDS_LISTS.items() if (root / name).is_file()}
    lines = ((line, split) for path, split in lists.items() for line in ag.io.read_text(path).lower().splitlines())
    return {line.strip().replace("\\", "/").rpartition(".")[0]: split for line, split in lines} if lists else None


def detected_clips(audio: list[str]) -> set[str]:
    """The folders that hold only the clips of detected events, beside other recordings."""
    detected = {found[1] for name in audio if name.endswith("s.wav") and (found := _EVENT_CLIP.fullmatch(name))}
    others = {f"{folder_of(name)}/" for name in audio if not _EVENT_CLIP.fullmatch(name)} if detected else set()
    return {folder for folder in detected if others and not any(other.startswith(folder) for other in others)}
