"""The results of a comparison, with intervals from a paired bootstrap over source recordings."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np

from audiograph.core.duration import show_seconds
from audiograph.data.splits import Fold
from audiograph.runtime.accounting import latency
from audiograph.runtime.graph import load

UNCLEAR = "no clear difference"
_DRAWS = 4000
_LEAST_SOURCES = 10


@attrs.frozen
class Run:
    variant: str
    fold: Fold
    seed: int
    model: str
    seconds: float
    metrics: dict[str, Any]
    headline: str
    parts: list[tuple[str, float, float]]
    noisy_parts: dict[str, list[tuple[str, float, float]]] = attrs.Factory(dict)


@attrs.frozen
class Score:
    """`difference` is from the first variant. Each has its 95% interval."""

    value: float
    interval: tuple[float, float]
    difference: float
    difference_interval: tuple[float, float]
    verdict: str

    def shown(self) -> str:
        return "{:.1f} ({:.1f} to {:.1f})".format(*(100 * x for x in (self.value, *self.interval)))

    def shown_difference(self) -> str:
        ends = (100 * x for x in (self.difference, *self.difference_interval))
        return "" if self.verdict == "baseline" else "{:+.1f} ({:+.1f} to {:+.1f})".format(*ends)


@attrs.frozen(slots=False)
class Comparison:
    """What `compare` returns. `runs` has a run for each variant, fold and seed."""

    dataset: str
    runs: list[Run]
    differences: dict[str, list[str]]

    @cached_property
    def by_variant(self) -> dict[str, list[Run]]:
        return {
            name: [run for run in self.runs if run.variant == name]
            for name in dict.fromkeys(r.variant for r in self.runs)
        }

    @cached_property
    def scores(self) -> dict[str, Score]:
        """By variant: the main metric's `value` and `difference` from the baseline, their intervals, and a `verdict`.

        Every variant is scored on the same draws of sources and of seeds, which pairs them.
        """
        sources = {name: n for n, name in enumerate(dict.fromkeys(part[0] for run in self.runs for part in run.parts))}
        seeds, names = 1 + max(run.seed for run in self.runs), list(self.by_variant)
        sums = np.zeros((len(sources), seeds, len(names), 2))
        for run in self.runs:
            for source, *part in run.parts:
                sums[sources[source], run.seed, names.index(run.variant)] += part
        random = np.random.default_rng(0)

        def weights(count: int) -> Any:
            return np.bincount(random.integers(count, size=count), minlength=count)

        drawn = [
            weights(seeds) @ np.tensordot(weights(len(sources)), sums, 1).reshape(seeds, -1) for _ in range(_DRAWS)
        ]
        totals = np.array([sums.sum((0, 1)).ravel(), *drawn]).reshape(-1, len(names), 2)
        values = totals[:, :, 0] / totals[:, :, 1].clip(1e-9)
        scores = {}
        for name, own, change in zip(names, values.T, (values - values[:, :1]).T, strict=True):
            (low, high), (least, most) = (np.percentile(each[1:], [2.5, 97.5]).tolist() for each in (own, change))
            verdict = "better" if least > 0 else "worse" if most < 0 else UNCLEAR
            verdict = (
                "baseline"
                if name == names[0]
                else verdict
                if len(sources) >= _LEAST_SOURCES
                else "too few sources to say"
            )
            scores[name] = Score(float(own[0]), (low, high), float(change[0]), (least, most), verdict)
        return scores

    def mean(self, variant: str, metric: str) -> float | None:
        """A metric's mean over a variant's runs, or None if they do not have it."""
        values = [run.metrics[metric] for run in self.by_variant[variant] if metric in run.metrics]
        return float(np.mean(values)) if values else None

    @cached_property
    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header and rows, for the terminal and the report. Columns that apply to no variant are left out."""
        rows = []
        for name, score in self.scores.items():
            graph = load(self.by_variant[name][0].model)
            context, kept, f1 = (self.mean(name, key) for key in ("mean_context", "frames_kept", "macro_f1"))
            row = {
                "variant": name,
                f"{self.runs[0].headline.replace('_', ' ')}, % (95% interval)": score.shown(),
                "difference": score.shown_difference(),
                "verdict": score.verdict,
                "macro F1, %": f"{100 * (f1 or 0):.1f}",
                "parameters": f"{sum(weight.numel() for weight in graph.parameters()):,}",
                "M mult-adds/s": f"{(self.mean(name, 'multiply_adds') or 0) / 1e6:.0f}",
                "latency": "whole clip" if graph.plan().whole_clip else show_seconds(latency(graph)),
                "mean context": "" if context is None else show_seconds(round(context, 3)),
                "frames kept, %": "" if kept is None else f"{100 * kept:.0f}",
                "training, min": f"{np.mean([run.seconds for run in self.by_variant[name]]) / 60:.1f}",
            }
            rows.append(row)
        header = [key for key in rows[0] if any(row[key] for row in rows)]
        return header, [[row[key] for key in header] for row in rows]

    @cached_property
    def noise_table(self) -> tuple[list[str], list[list[str]]]:
        """The main score at each signal-to-noise ratio. It has no rows if no noise was added."""
        columns = {
            f"at {snr} dB": attrs.evolve(
                self, runs=[attrs.evolve(r, parts=r.noisy_parts[snr]) for r in self.runs]
            ).scores
            for snr in self.runs[0].noisy_parts
        }
        rows = [[name, *(scores[name].shown() for scores in columns.values())] for name in self.by_variant if columns]
        return ["in pink noise", *columns], rows

    def recall_by_time(self, variant: str) -> tuple[list[str], list[list[str]]]:
        """For each label, the percentage of its clips that are right by each time heard, as a mean over runs."""
        recalls: dict[str, dict[str, list[float]]] = {}
        for run in self.by_variant[variant]:
            for label, by_time in run.metrics.get("recall_by_time_heard", {}).items():
                for time, recall in by_time.items():
                    recalls.setdefault(label, {}).setdefault(time, []).append(100 * recall)
        times = [time for time in next(iter(recalls.values()), ()) if all(time in own for own in recalls.values())]
        rows = [[label, *(f"{np.mean(own[time]):.0f}" for time in times)] for label, own in recalls.items()]
        return [variant, *(f"{time} s" for time in times)], rows
