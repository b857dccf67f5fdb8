"""What the columns of label tables are called."""

import audiograph as ag

FILE = ("file_name", "file", "slice_file_name", "path", "file_path", "audio", "audio_file", "audio_path", "fname")
SEVERAL = ("labels", "event_labels", "tags")  # joined by commas
LABEL = ("label", "event_label", *SEVERAL, "category", "class", "class_name", "species", "annotation", "common_name")
ONSET = ("onset", "event_onset", "start", "start_time", "onset_s", "start_s", "start_time_s", "begin", "begin_time")
OFFSET = ("offset", "event_offset", "end", "end_time", "offset_s", "end_s", "end_time_s", "stop")
SOURCE = ("source", "src_file", "fsID", "speaker", "speaker_id")
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "validation")


def label_column(table: ag.Table, chosen: str | None, others: list[int]) -> int:
    """The `chosen` one; else `label`; else the only one with a usual name; else the only one of `others`."""
    if chosen is not None:
        if (column := table.column(chosen)) is None:
            raise ag.AudiographError(f"{table.path}: there is no column `{chosen}`. {ag.suggest(chosen, table.header)}")
        return column
    if (column := table.column("label")) is not None:
        return column
    usual = [column for name in LABEL if (column := table.column(name)) is not None]
    candidates = [column for column in usual if any(row.text(column) for row in table.rows)] or usual or others
    if len(candidates) != 1:
        names = ", ".join(table.header[column] for column in candidates or range(len(table.header)))
        raise ag.AudiographError(
            f"{table.path}: which column holds the labels? Pass --label-column with one of: {names}."
        )
    return candidates[0]


def mark(row: ag.Row, label: str, onset: float | None, offset: float | None, low_hz: float | None = None) -> ag.Mark:
    if onset is None or offset is None:
        raise row.error(f"`{label}` has no onset or no offset.")
    if offset < onset:
        raise row.error(f"the offset {offset:g} is before the onset {onset:g}.")
    return ag.Mark(label, onset, offset, low_hz)


def labels_of(marks: list[ag.Mark]) -> tuple[str, ...]:
    return tuple(sorted({mark.label for mark in marks}))
