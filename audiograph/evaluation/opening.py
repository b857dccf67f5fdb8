"""The first lines of a comparison's report: what was found, and on what."""

from collections.abc import Iterable
from pathlib import Path

from audiograph.evaluation.comparison import UNCLEAR, Comparison
from audiograph.pipeline.document import read_document
from audiograph.pipeline.resolve import PIPELINE_FILE


def finding(comparison: Comparison) -> str:
    """One sentence. The first variant is the baseline."""
    (baseline, own), *others = comparison.scores.items()
    if not others:
        return f"{baseline} scored {own.shown()}."
    phrases = {"better": "did better than", "worse": "did worse than", UNCLEAR: "did not clearly differ from"}
    clauses: list[str] = []
    for verdict, phrase in phrases.items():
        if names := [name for name, score in others if score.verdict == verdict]:
            clauses.append(f"{_listed(names)} {phrase} {'it' if clauses else baseline}")
    return (
        f"{'; '.join(clauses)}." if clauses else "There are too few source recordings to say which variant is better."
    )


def basis(comparison: Comparison) -> str:
    runs = [run for run in comparison.runs if run.seed == 0]
    first = [run for run in runs if run.variant == runs[0].variant]
    notes = [read_document(Path(run.model) / PIPELINE_FILE).data["trained"] for run in runs]
    folds = _listed(str(run.fold) for run in first)
    held_out = f"fold{'s' * (len(first) > 1)} {folds}" if isinstance(first[0].fold, int) else "the test split"
    steps, clips = (_span(note[key] for note in notes) for key in ("steps", "recordings"))
    length = "" if steps == "0" else f" for {steps} steps"  # a head that fits itself takes none
    scored = sum(run.metrics["recordings"] for run in first)
    return (
        f"Each run trained on {clips} clips of {comparison.dataset}{length}. "
        f"The scores are of the {scored:,} clips of {held_out}, each held out from the run that scored it."
    )


def _listed(names: Iterable[str]) -> str:
    *rest, last = names
    return f"{', '.join(rest)} and {last}" if rest else last


def _span(counts: Iterable[int]) -> str:
    least, *rest = sorted(set(counts))
    return f"{least:,} to {rest[-1]:,}" if rest else f"{least:,}"
