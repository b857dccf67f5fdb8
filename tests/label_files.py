"""Small datasets, and what is read from them."""

from pathlib import Path

import audiograph as ag

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"


def made(folder, *files, **tables):
    """A name gives an empty recording, and a dict gives texts. `labels_csv=` is the text of `labels.csv`."""
    texts = {name.replace("_", "."): text for name, text in tables.items()}
    for each in files:
        texts |= each if isinstance(each, dict) else {each: ""}
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def by_name(dataset, root=None):
    return {clip.path.relative_to(root or Path(dataset)).as_posix(): clip for clip in ag.read_dataset(dataset)}


def labelled(dataset):
    return {name: clip.labels for name, clip in by_name(dataset).items()}


def marked(dataset, root=None):
    return {name: [(m.label, m.onset, m.offset) for m in clip.marks] for name, clip in by_name(dataset, root).items()}


def unknown(dataset):
    return [(each.label, each.onset, each.offset) for clip in ag.read_dataset(dataset) for each in clip.unknown]
