"""One table that lists many recordings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import audiograph as ag
from audiograph_datasets import columns
from audiograph_datasets.annotations import Annotations
from audiograph_datasets.finder import Finder, find_tables
from audiograph_datasets.folders import FolderPerClass

_USUAL = ("metadata", "esc50", "urbansound8k")


class Listing(ag.DatasetReader):
    """`metadata.csv`, ESC-50, UrbanSound8K, and DCASE's timed and per-clip tables."""

    rank = 30

    @cached_property
    def _tables(self) -> list[ag.Table]:
        paths = find_tables(self.path, (".csv", ".tsv"))
        usual = [path for path in paths if path.stem.lower() in _USUAL]
        top = [path for path in usual if path.parent == self.path]
        tables = [table for path in top or usual or paths if (table := ag.read_table(path, columns.FILE))]
        if usual and not tables and self.path.is_dir():
            raise ag.AudiographError(f"{usual[0]}: no header with a column such as `file_name` was found.")
        if usual or not self.path.is_dir():
            return tables
        wanted = (self.label_column,) if self.label_column else columns.LABEL
        tables = [table for table in tables if table.column(*wanted) is not None]
        # A table with scores is a detector's output, which must not take the place of real labels.
        own = [table for table in tables if table.column("score") is None]
        if own or (tables and self._has_other_labels()):
            tables = own
        if len(tables) > 1 and not all(map(self._split_of, tables)):
            raise ag.AudiographError(
                f"{tables[0].path} and {tables[1].path} both hold labels. Name one as the dataset."
            )
        return tables

    def _has_other_labels(self) -> bool:
        classes = {clip.labels for clip in FolderPerClass(self.path).clips()}
        return len(classes) > 1 or Annotations(self.path, self.label_column).recognises()

    def recognises(self) -> bool:
        return any(table.column("Begin Time (s)") is None for table in self._tables)

    def clips(self) -> list[ag.Clip]:
        finder = Finder(self.path)
        return finder.report([clip for table in self._tables for clip in self._listed(table, finder)], unlisted=False)

    def _split_of(self, table: ag.Table) -> str | None:
        """From a name such as `train.csv` or `test/metadata.csv`."""
        words = re.split(r"[\W_]", table.path.relative_to(self.path).as_posix().lower())
        return next((columns.SPLITS[word] for word in words if word in columns.SPLITS), None)

    def _listed(self, table: ag.Table, finder: Finder) -> Iterator[ag.Clip]:
        file, fold, split = table.column(*columns.FILE), table.column("fold"), table.column("split", "subset")
        source, onset, offset = (table.column(*names) for names in (columns.SOURCE, columns.ONSET, columns.OFFSET))
        others = [
            n for n, name in enumerate(table.header) if name and n not in (file, fold, split, source, onset, offset)
        ]
        label = columns.label_column(table, self.label_column, others)
        if table.column("slice_file_name") is not None:
            onset = offset = None  # UrbanSound8K's times refer to the recording that a clip was cut from
        if (onset is None) != (offset is None):
            raise ag.AudiographError(f"{table.path}: timed events need both an `onset` and an `offset` column.")
        several = label in map(table.column, columns.SEVERAL)
        by_path: dict[Path, list[ag.Row]] = defaultdict(list)
        for row in table.rows:
            if not row.text(file):
                raise row.error("it names no file.")
            if path := finder.named(row.text(file), table.path, row.place):
                by_path[path].append(row)
        for path, rows in by_path.items():
            timed = any(row.number(onset) is not None or row.number(offset) is not None for row in rows)
            names, marks = set(), []
            for row in rows:
                own = [word.strip() for word in (row.text(label).split(",") if several else [row.text(label)])]
                names |= set(filter(None, own))
                if row.number(onset) is not None and not any(own):
                    raise row.error("this event has no label.")
                marks += [
                    columns.mark(row, name, row.number(onset), row.number(offset)) for name in own if name and timed
                ]
            yield ag.Clip(
                path,
                tuple(sorted(names)),
                tuple(marks) if timed or (onset is not None and not names) else None,
                _fold(rows[0], fold),
                _split(rows[0], split) or self._split_of(table),
                rows[0].text(source) or str(path),
            )


def _fold(row: ag.Row, column: int | None) -> int | None:
    if not row.text(column):
        return None
    if not (found := re.fullmatch(r"(?:fold)?\s*(\d{1,9})(?:[.,]0+)?", row.text(column).lower())):
        raise row.error(f"the fold `{row.text(column)}` is no whole number.")
    return int(found[1])


def _split(row: ag.Row, column: int | None) -> str | None:
    word = row.text(column).lower()
    if word and word not in columns.SPLITS:
        raise row.error(f"the split `{row.text(column)}` is not train, validation or test.")
    return columns.SPLITS.get(word)
