"""Training and scoring several pipelines on the same folds and seeds."""

import hashlib
import itertools
import json
import logging
import os
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from audiograph.core.errors import AudiographError
from audiograph.core.files import write_text
from audiograph.core.progress import Progress, unwatched
from audiograph.core.registry import installed
from audiograph.data.dataset import Dataset, as_dataset
from audiograph.data.fingerprints import dataset_fingerprint
from audiograph.data.folders import is_store
from audiograph.data.reading import keep_labels
from audiograph.data.splits import Fold, hold_out, with_folds
from audiograph.data.store import FeatureStore
from audiograph.data.table import write_csv
from audiograph.evaluation.comparison import Comparison, Run
from audiograph.evaluation.evaluate import evaluate
from audiograph.evaluation.variants import TargetsReader, Variant, differences, variants_of
from audiograph.jobs.workers import spread
from audiograph.pipeline.resolve import PIPELINE_FILE
from audiograph.runtime.graph import load
from audiograph.training.checkpoint import CHECKPOINT_FILE
from audiograph.training.team import alone, joined
from audiograph.training.train import train
from audiograph.training.transfer import RANDOM, Start, open_donor

_LONGEST_WAIT = timedelta(days=14)  # of a worker that is done, for the runs of the others
_RESULT_FILE = "result.json"
_NOTE_SECONDS = 15
log = logging.getLogger(__name__)


@attrs.frozen
class Task:
    """What all runs have in common."""

    dataset: Dataset
    labels: tuple[str, ...]
    snrs: tuple[float, ...]
    device: str


def compare(
    pipelines: Sequence[str],
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    set: Mapping[str, Any] | None = None,
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    folds: Sequence[int] = (),
    seeds: int = 1,
    init: str | os.PathLike[str] | None = None,
    snrs: Sequence[float] = (20, 10, 0),
    labels: Sequence[str] = (),
    label_column: str | None = None,
    device: str = "cpu",
    ray: str | None = None,
    progress: Progress = unwatched,
) -> Comparison:
    """Train and score variants on the same folds and seeds, and write their models, `runs.csv` and `report.html`.

    `vary` gives the values to try, as in `{"frontend.type": ["log_mel", "gabor"]}`. `folds` is by default all of them,
    and `snrs` are in dB. With `init`, the variants start from that model's weights, and the first pipeline from scratch
    is the baseline. Runs that are in `out` already are kept.
    """
    from audiograph.evaluation.report import write_report

    folder, path = Path(out), Path(dataset)
    reader = TargetsReader(as_dataset(dataset, label_column), labels)
    start = None
    if init is not None:
        start = RANDOM if init == RANDOM else str(open_donor(init, installed())[1].resolve())
    variants = variants_of(pipelines, set or {}, vary or {}, reader, start)
    if init not in (None, RANDOM):
        (scratch,) = variants_of(pipelines[:1], set or {}, {}, reader, RANDOM)
        variants.insert(0, attrs.evolve(scratch, name="from scratch"))
    clips = reader.shared_clips()
    has_test = any(clip.split == "test" for clip in clips) and all(clip.fold is None for clip in clips)
    clips = clips if has_test and not folds else with_folds(clips)  # of all the labels, as `train` and `eval` deal them
    clips = keep_labels(clips, labels) if labels and reader.is_plain else clips
    read = Dataset(path, clips=clips) if reader.is_plain else reader.dataset
    task = Task(read, tuple(labels), () if is_store(path) else tuple(snrs), device)
    chosen: Sequence[Fold] = folds or sorted({clip.fold for clip in clips if clip.fold is not None}) or [None]
    for fold in chosen:
        hold_out(clips, fold)  # refuses a fold that is not there
    if any(each.facts["starts from"] != Start().name for each in variants):
        log.info("Starts: %s", "; ".join(f"{each.name} from {each.facts['starts from']}" for each in variants))
    differing = differences(variants, vary or {})
    for name, values in differing.items():
        shown = (f"{variant.name} {value}" for variant, value in zip(variants, values, strict=True))
        log.info("Also differs: %s: %s", name, "; ".join(shown))
    said = [*clips, *reader.further_clips()]
    data = dataset_fingerprint(said, map(FeatureStore(path).fingerprint, said) if is_store(path) else None)
    jobs = []
    for fold, seed, variant in itertools.product(chosen, range(seeds), variants):
        key = hashlib.sha256(f"{variant.fingerprint}{data}".encode()).hexdigest()[:10]
        jobs.append((variant, fold, seed, folder / "runs" / f"{variant.slug}-fold{fold or 'test'}-seed{seed}-{key}"))
    folder.mkdir(parents=True, exist_ok=True)
    with joined(device, _LONGEST_WAIT) as (team, own_device):
        if ray and team.size > 1:
            raise AudiographError("Use torchrun or --ray, and not both.")
        watch = progress if team.leads and not ray else unwatched
        own = _runs(attrs.evolve(task, device=own_device), jobs[team.rank :: team.size], ray, watch)
        by_worker = team.gathered(own)
    runs = [by_worker[number % team.size][number // team.size] for number in range(len(jobs))]
    comparison = Comparison(path.resolve().name, runs, differing)
    if team.leads:
        _write_runs(folder / "runs.csv", comparison)
        for of_head in comparison.by_head.values():
            write_report(of_head, folder / of_head.report_name)
    return comparison


def _runs(task: Task, jobs: Sequence[tuple[Any, ...]], ray: str | None, progress: Progress) -> list[Run]:
    runs, gpus = [], task.device.startswith("cuda")
    with alone():
        for run in spread(partial(run_once, task, progress=progress), jobs, workers=1, ray=ray, gpus=gpus):
            runs.append(run)
            facts = len(runs), len(jobs), run.variant, run.fold, run.headline, run.metrics[run.headline]
            log.info("Run %d of %d: %s, fold %s: %s %.3f", *facts)
    return runs


def _write_runs(path: Path, comparison: Comparison) -> None:
    """A row for each run; with several heads, one for each of its heads."""
    runs = [(head, run) for head, own in comparison.by_head.items() for run in own.runs]
    numbers = dict.fromkeys(
        key for _, run in runs for key, value in run.metrics.items() if isinstance(value, int | float)
    )
    header = ["variant", *(["head"] if runs[0][0] else []), "fold", "seed", *numbers, "training_seconds", "model"]
    rows = (
        [r.variant, *([head] if head else []), r.fold, r.seed, *map(r.metrics.get, numbers), round(r.seconds), r.model]
        for head, r in runs
    )
    write_csv(path, header, rows)


def _noting_time(folder: Path, began: float, progress: Progress) -> Progress:
    """Also keeps the time trained so far, for the run that resumes a killed one."""
    noted = time.monotonic()

    def watched(what: str, done: int, total: int, note: str = "") -> None:
        nonlocal noted
        if time.monotonic() - noted >= _NOTE_SECONDS and folder.exists():
            noted = time.monotonic()
            write_text(folder / _RESULT_FILE, json.dumps({"seconds": noted - began}))
        progress(what, done, total, note)

    return watched


def run_once(task: Task, variant: Variant, fold: Fold, seed: int, folder: Path, progress: Progress) -> Run:
    note = folder / _RESULT_FILE
    saved: dict[str, Any] = json.loads(note.read_bytes()) if note.exists() else {"seconds": 0.0}
    if not (folder / PIPELINE_FILE).exists():
        began = time.monotonic() - (saved["seconds"] if (folder / CHECKPOINT_FILE).exists() else 0)
        settings = {**variant.settings, "train.seed": variant.seed + seed}
        options: dict[str, Any] = {"fold": fold, "init": variant.init, "labels": task.labels, "device": task.device}
        watched = _noting_time(folder, began, progress)
        train(variant.pipeline, task.dataset, folder, settings, progress=watched, **options)
        saved = {"seconds": time.monotonic() - began}
        write_text(note, json.dumps(saved))
    ratios = [f"{snr:g}" for snr in dict.fromkeys(task.snrs)]
    if "metrics" not in saved or list(saved["noisy_parts"]) != ratios:
        model = load(folder, device=task.device)
        found = evaluate(model, task.dataset, fold=fold, snrs=task.snrs, progress=progress)
        saved |= attrs.asdict(found)
        write_text(note, json.dumps(saved))

    def run_of(found: Mapping[str, Any]) -> Run:
        if found["headline"] not in found["metrics"]:
            raise AudiographError(f"Fold {fold} lacks normal sound or anomalies, and an AUC needs both. See --folds.")
        results = (found[key] for key in ("metrics", "headline", "parts", "noisy_parts"))
        return Run(variant.name, fold, seed, str(folder), saved["seconds"], *results)

    heads = {head: run_of(found) for head, found in saved.get("heads", {}).items()}
    return attrs.evolve(next(iter(heads.values())), heads=heads) if heads else run_of(saved)
