"""What a person who listened has said of a detection."""

VERDICT_COLUMNS = ("verdict", "correct")
_YES = frozenset("yes y true 1 1.0 pos correct ok x".split())
_NO = frozenset("no n false 0 0.0 neg wrong incorrect".split())
_UNSURE = frozenset(["", "?", "unk", "unsure", "unknown", "maybe", "na", "nan", "n/a"])


def read_verdict(cell: str) -> str:
    """A cell of a `verdict` column as `"yes"`, `"no"`, `""` if nobody has decided, or else the label that it names."""
    word = cell.lower()
    return "yes" if word in _YES else "no" if word in _NO else "" if word in _UNSURE else cell
