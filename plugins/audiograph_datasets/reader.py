"""Choosing a dataset's labels among its tables and folders, and saying what was chosen."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from glob import iglob
from pathlib import Path

import attrs

import audiograph as ag
from audiograph_datasets import folders, merging, names
from audiograph_datasets.finder import Finder
from audiograph_datasets.folders import folder_of
from audiograph_datasets.roles import ROLES
from audiograph_datasets.rows import KnownRecording
from audiograph_datasets.tables import ENDINGS, LabelTable, could_hold_labels, open_table

type Known = dict[tuple[str, int | None], KnownRecording]  # by name and channel
_SAID_LAYOUTS = 4
_FSD50K_DRAFTS = "FSD50K.metadata/"  # the raw annotations from which its ground truth was made
log = logging.getLogger("audiograph.datasets")


class Labels(ag.DatasetReader):
    """Label tables, the tracks that lie beside recordings, and folders named after classes."""

    rank = 90

    def recognises(self) -> bool:
        return True

    def rows(self) -> list[ag.LabelRow] | None:
        if self.path.is_dir() or not self._tables:
            return None
        rows = [row for table in self._tables for row in table.rows]
        self._report_missing(self._tables, bool(rows))
        return rows

    def clips(self) -> list[ag.Clip]:
        tables = self._tables if self._is_named else self._without_detections()
        labelled = [table for table in tables if table.has_labels]
        if self._level and labelled:
            raise ag.AudiographError(f"{labelled[0].path} holds labels. To use the folders, leave it out with --skip.")
        if self._has_classes and not any(table.missing or _has_events(table) for table in labelled):
            labelled = []
        facts = [table for table in tables if not table.has_labels and table.recordings]
        self._require_columns(labelled + facts)
        self._say(labelled + facts)
        clips = self._from_tables(labelled, facts) if labelled else self._from_folders(facts)
        if clips and self.path.is_dir() and not self._is_named:
            self._report_unlabelled(clips)
        return _with_dev_settled(clips)

    def recordings(self) -> list[Path]:
        names = self._audio if self.path.is_dir() else []
        return [self.path / name for name in names if "_background_noise_/" not in name]

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.dataset)

    @cached_property
    def _is_named(self) -> bool:
        return bool(self.dataset.tables) or not self.path.is_dir()

    @cached_property
    def _level(self) -> int | None:
        return folders.level_in(self.dataset.columns.get("label"))

    @cached_property
    def _columns(self) -> dict[str, str]:
        return {role: str(name) for role, name in self.dataset.columns.items() if role != "label" or not self._level}

    @cached_property
    def _tables(self) -> list[LabelTable]:
        given = dict(self._columns)
        for role in given.keys() - ROLES:
            raise ag.AudiographError(f"--column: there is no role `{role}`. {ag.io.suggest(role, ROLES)}")
        given |= {"numbers": "\t".join(self.dataset.numbers)} if self.dataset.numbers else {}
        paths = [] if self.path.is_dir() else [self.path]
        for glob in self.dataset.tables:
            found = [self.path / name for name in self._candidates if self._finder.matches(name, [glob])]
            found = found or _tables_outside(glob)
            if not found:
                raise ag.AudiographError(f"--table: nothing in {self.path} matches `{glob}`.")
            paths += found
        if not self._is_named:
            paths = [self.path / name for name in self._candidates if not _is_exported(self.path / name)]
        tables = {path: open_table(path, self._finder, given, self._is_named) for path in paths}
        if others := [path for path, table in tables.items() if table is None]:
            log.info("No labels in %s.", self._few(others))
        return [table for table in tables.values() if table]

    @cached_property
    def _candidates(self) -> list[str]:
        """A feature store's own tables are no labels."""
        found = list(filter(could_hold_labels, self._finder.files)) if self.path.is_dir() else []
        stores = tuple(f"{folder}/" for folder in set(map(folder_of, found)) if ag.io.is_store(self.path / folder))
        passed_over = (*stores, _FSD50K_DRAFTS, *folders.SPEECH_COMMANDS_LISTS)
        return [name for name in found if not name.startswith(passed_over)]

    @cached_property
    def _audio(self) -> list[str]:
        audio = self._finder.audio
        if copies := ag.io.find_copies(self._finder.root, audio):
            log.info("Skipped the copies that `run` wrote: %s.", self._few([self.path / n for n in sorted(copies)]))
            audio = [name for name in audio if name not in copies]
        detected = tuple(sorted(folders.detected_clips(audio)))
        if detected:
            log.info("Skipped the clips of detected events in %s.", ", ".join(detected))
        return [name for name in audio if not name.startswith(detected)] if detected else audio

    @cached_property
    def _folders(self) -> dict[str, folders.Folder]:
        return folders.read_folders(self._audio, self._level or 1)

    @cached_property
    def _has_classes(self) -> bool:
        """A single folder may have any name."""
        return not self._is_named and len({folder.name for folder in self._folders.values()} - {""}) > 1

    def _without_detections(self) -> list[LabelTable]:
        """Detections are labels only where there are no others."""
        detected = [table for table in self._tables if table.is_detections]
        kinds = {self._kind(table) for table in detected}
        others = [table for table in self._tables if not table.is_detections]
        # An empty track has no sign of who made it. It goes with the tracks that are named like it.
        kinds -= {self._kind(table) for table in others if _has_events(table)} if kinds else set()
        detected += [table for table in others if kinds and not _has_events(table) and self._kind(table) in kinds]
        skipped = set(detected)
        others = [table for table in others if table not in skipped]
        labelled = [table for table in others if table.has_labels and (table.missing or _has_events(table))]
        doubtful = [table for table in labelled if table.may_be_detections]
        sure = [table.path for table in labelled if not table.may_be_detections]
        if doubtful and (sure or self._has_classes):
            raise ag.AudiographError(
                f"{doubtful[0].path} may be a detector's output, and {sure[0] if sure else self._folder_names} hold "
                f"other labels. {merging.CHOOSE}"
            )
        if not detected:
            return others
        if labelled or self._has_classes:
            log.info(
                "Skipped detections: %s. To use them as labels, name them with --table.",
                self._few([table.path for table in detected]),
            )
            return others
        log.warning("The only labels are detections, so a score measures how well a model agrees with their maker.")
        return self._tables

    @property
    def _folder_names(self) -> str:
        return f"the folders of {self.path}"

    def _kind(self, table: LabelTable) -> tuple[str, str]:
        """Equal for the tracks that one program wrote in one run."""
        name = self._finder.name_of(table.path)
        if table.own is None:
            return name, ""
        top = "" if table.own.parent == table.path.parent else name.partition("/")[0]
        return top, table.path.name[len(table.own.stem) :].lstrip("#0123456789")

    def _from_tables(self, labelled: list[LabelTable], facts: list[LabelTable]) -> list[ag.Clip]:
        known = self._merged(labelled + facts)
        known = {key: each for key, each in known.items() if each.labels is not None}
        self._report_missing(labelled, bool(known))
        if not any(any(table.roles.table.columns[n]) for table in labelled for n in table.roles.labels):
            merging.name_the_events(known.values())
        inside = folders.read_folders(name for name, _ in known if not Path(name[:3]).anchor)
        has_splits = len({folder.split for folder in inside.values()}) > 1 or not self._is_named
        for (name, _), each in known.items():
            if folder := inside.get(folder_of(name)):
                each.split = each.split or (folder.split if has_splits else None)
                each.fold = folder.fold if each.fold is None else each.fold
        if self._has_classes:
            self._require_folders_agree(known, labelled)
        return [merging.as_clip(each) for each in known.values()]

    def _merged(self, tables: list[LabelTable]) -> Known:
        known: Known = {}
        for table in tables:
            is_sidecar = table.own is not None and ("file" not in table.roles.of or len(table.recordings) == 1)
            split = (
                None if is_sidecar or table.path == self.path else names.split_within(self._finder.name_of(table.path))
            )
            for each in table.recordings:
                each.split = each.split or split
                first = known.setdefault((self._finder.name_of(each.path), each.channel), each)
                if first is not each:
                    # The tracks of a recording's channels, and one table's spellings of a name, add up.
                    is_part = first.table == each.table or "#" in each.table.name
                    merging.merge(first, each, unite=self._is_named or is_part)
        return known

    def _require_folders_agree(self, known: Known, tables: list[LabelTable]) -> None:
        """Folders are a second set of labels if the tables use their names, or if a table's column is a guess."""
        used = merging.keys({label for each in known.values() for label in each.labels or ()})
        guessed = {table.path for table in tables if table.has_doubtful_labels}
        classes = {path: merging.keys(folder.labels) for path, folder in self._folders.items()}
        for (name, _), each in known.items():
            own = classes.get(folder_of(name))
            if own and each.labels and (own & used or each.table in guessed) and not own & merging.keys(each.labels):
                raise merging.disagreement(each.table, self._folder_names, f"the labels of {name}")

    def _from_folders(self, facts: list[LabelTable]) -> list[ag.Clip]:
        clips = folders.class_clips(self.path, self._audio, self._folders) if self.path.is_dir() else []
        if clips and not self._level:
            folders.check_level(self.path, self._folders.values())
        if clips:
            log.info("The labels are the names of the folders in %s.", self.path)
        known = self._merged(facts)
        for index, clip in enumerate(clips if known else ()):
            if each := known.get((self._finder.name_of(clip.path), None)):
                fold = clip.fold if each.fold is None else each.fold
                clips[index] = attrs.evolve(
                    clip, fold=fold, split=each.split or clip.split, source=each.source or clip.source
                )
        return clips

    def _require_columns(self, tables: list[LabelTable]) -> None:
        for role, name in self._columns.items():
            if name == "none" or any(t.roles.labels if role == "label" else role in t.roles.of for t in tables):
                continue
            if tables:
                raise tables[0].roles.no_column(name)
            raise ag.AudiographError(f"{self.path}: no table about its recordings has a column `{name}`.")

    def _few(self, paths: Sequence[Path]) -> str:
        first = ", ".join(map(self._finder.name_of, paths[:3]))
        return f"{first} and {len(paths) - 3:,} more" if len(paths) > 3 else first

    def _say(self, tables: list[LabelTable]) -> None:
        layouts = defaultdict(list)
        for table in tables:
            layouts[*table.roles.table.header, *table.roles.of.items(), *table.roles.labels].append(table)
        for own in list(layouts.values())[:_SAID_LAYOUTS]:
            log.info("%s: %s.", self._few([table.path for table in own]), own[0].roles.describe() or "nothing is used")
        if len(layouts) > _SAID_LAYOUTS:
            log.info("More tables have %d other layouts.", len(layouts) - _SAID_LAYOUTS)

    def _report_missing(self, tables: list[LabelTable], any_found: bool) -> None:
        missing = {name: place for table in tables for name, place in table.missing.items()}
        missing = {name: place for name, place in missing.items() if not self._finder.is_skipped(name)}
        if not missing:
            return
        (name, place), *others = missing.items()
        message = f"{place}: `{name}` is not in {self._finder.root}."
        if others:
            message += (
                f" {len(others):,} more listed recordings are missing, such as {', '.join(n for n, _ in others[:3])}."
            )
        if not any_found:
            raise ag.AudiographError(message)
        log.error("%s", message)

    def _report_unlabelled(self, clips: list[ag.Clip]) -> None:
        if len(clips) < len(self._audio):
            labelled = {self._finder.name_of(clip.path) for clip in clips}
            skipped = [name for name in self._audio if name not in labelled and "_background_noise_/" not in name]
            if skipped:
                recordings = ag.io.counted(len(skipped), "recording has", "recordings have")
                log.warning("%s no labels, such as %s.", recordings, skipped[0])


def _tables_outside(pattern: str) -> list[Path]:
    """A file, a folder of tracks, or a glob."""
    if os.path.isfile(pattern):
        return [Path(pattern)]
    matches = [Path(pattern)] if os.path.isdir(pattern) else sorted(map(Path, iglob(pattern, recursive=True)))  # noqa: PTH207
    paths = [path for match in matches for path in (match, *map(match.joinpath, ag.io.find_files(match)))]
    return [path for path in dict.fromkeys(paths) if path.name.lower().endswith(ENDINGS) and path.is_file()]


def _has_events(table: LabelTable) -> bool:
    return any(each.labels or each.unknown for each in table.recordings)


def _is_exported(path: Path) -> bool:
    """A workbook lies beside the CSV that was saved from it."""
    return path.suffix.lower() in (".xlsx", ".xls", ".ods") and path.with_suffix(".csv").is_file()


def _with_dev_settled(clips: list[ag.Clip]) -> list[ag.Clip]:
    """`dev` validates, unless there is nothing else to train on, as in DCASE's `dev` and `eval`."""
    splits = {clip.split for clip in clips}
    split = "validation" if splits & {"train", None} else "train"
    return [attrs.evolve(clip, split=split) if clip.split == "dev" else clip for clip in clips]
