"""A comparison as one HTML file that needs nothing beside it."""

import base64
from importlib import resources
from pathlib import Path

import jinja2
import numpy as np

from audiograph.core.files import write_text
from audiograph.evaluation import figures
from audiograph.evaluation.comparison import Comparison, Run
from audiograph.evaluation.opening import basis, finding
from audiograph.pipeline.document import read_document
from audiograph.pipeline.resolve import PIPELINE_FILE
from audiograph.runtime.graph import load


def write_report(comparison: Comparison, path: Path) -> None:
    variants, scores = comparison.by_variant, comparison.scores
    words, scale = comparison.metric, 1 if comparison.is_error else 100
    values = {name: (score.value, score.interval) for name, score in scores.items()}
    differences = {name: (score.difference, score.difference_interval) for name, score in scores.items()}
    sections = {
        "Scores": [
            figures.intervals(values, words, False, scale),
            figures.intervals(
                differences, "difference from the first" + ("" if comparison.is_error else ", in points"), True, scale
            ),
        ],
        "In noise, and by time heard": [],
        "Learning curves": [],
        "Confusion, over all runs": [],
        "Learned filters, in the first run": [],
    }
    noise, curves, confusions, banks = list(sections.values())[1:]
    first = comparison.runs[0].metrics
    if "by_snr" in first:
        noise.append(
            figures.lines(
                {name: _in_noise(runs, scale) for name, runs in variants.items()}, "SNR of pink noise, dB", words
            )
        )
    if "accuracy_by_time_heard" in first:
        noise.append(figures.lines({name: _by_time(runs) for name, runs in variants.items()}, "seconds heard", words))
    histories = {name: [_curve(run) for run in runs] for name, runs in variants.items()}
    recorded = dict.fromkeys(key for own in histories.values() for point in own[0] for key in point)
    for key in [key for key in recorded if key != "step"]:
        lines = {name: _mean_curve(own, key) for name, own in histories.items()}
        curves.append(figures.lines(lines, "step", key.replace("_", " ")))
    for name, runs in variants.items():
        if all("confusion" in run.metrics for run in runs):
            counts = np.sum([run.metrics["confusion"] for run in runs], 0)
            confusions.append(figures.confusion(counts, runs[0].metrics["labels"], name))
        if bank := figures.learned_filters(load(runs[0].model)):
            banks.append(figures.filters(bank, name))
    pictures = {title: [base64.b64encode(png).decode() for png in own] for title, own in sections.items() if own}
    template = resources.files("audiograph.evaluation").joinpath("report.html").read_text("utf-8")
    parts = {"comparison": comparison, "finding": finding(comparison), "basis": basis(comparison), "pictures": pictures}
    write_text(path, jinja2.Template(template, autoescape=True).render(parts))


def _in_noise(runs: list[Run], scale: float) -> figures.Line:
    key, snrs = runs[0].headline, sorted(runs[0].metrics["by_snr"], key=float, reverse=True)
    values = [[run.metrics[key], *(run.metrics["by_snr"][snr][key] for snr in snrs)] for run in runs]
    return ["clean", *snrs], (scale * np.mean(values, 0)).tolist()


def _by_time(runs: list[Run]) -> figures.Line:
    heard = [run.metrics.get("accuracy_by_time_heard", {}) for run in runs]
    times = [time for time in heard[0] if all(time in own for own in heard)]
    return list(map(float, times)), [100 * float(np.mean([own[time] for own in heard])) for time in times]


def _curve(run: Run) -> list[dict[str, float]]:
    return read_document(Path(run.model) / PIPELINE_FILE).data["trained"]["curve"]


def _mean_curve(curves: list[list[dict[str, float]]], key: str) -> figures.Line:
    points = [own for own in zip(*curves, strict=False) if all(key in point for point in own)]
    return [own[0]["step"] for own in points], [float(np.mean([point[key] for point in own])) for own in points]
