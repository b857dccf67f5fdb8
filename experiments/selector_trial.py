"""Sets the selector against a fixed context: python experiments/selector_trial.py DATASET OUT FOLD=MODEL...

Each `MODEL` is one of `classify`, trained without its `FOLD`. Both variants go on from it.
"""

import sys
from pathlib import Path

import audiograph as ag
from audiograph.cli.console import print_table
from audiograph.evaluation.comparison import Comparison, Run

VARIANTS = {"fixed": "selector_fixed.yaml", "selector": "selector.yaml"}


def run(dataset, out, name, fold, start):
    folder = out / f"{name}-fold{fold}"
    model = ag.train(Path(__file__).with_name(VARIANTS[name]), dataset, folder, fold=fold, init=start, overwrite=True)
    found = ag.evaluate(model, dataset, fold=fold, snrs=[0])
    print(f"{name}, fold {fold}:", *(f"{key} {found.metrics[key]:.3f}" for key in ("accuracy", "flicker_per_second")))
    return Run(name, fold, 0, str(folder), 0, found.metrics, found.headline, found.parts, found.noisy_parts)


def main(dataset, out, *starts):
    models = dict(start.split("=", 1) for start in starts)
    runs = [run(dataset, Path(out), name, int(fold), model) for fold, model in models.items() for name in VARIANTS]
    comparison = Comparison(Path(dataset).name, runs, {})
    header, rows = comparison.table
    print_table(header[:-1], [row[:-1] for row in rows])  # the last is the training time, which is not kept here
    print_table(*comparison.noise_table)


if __name__ == "__main__":
    main(*sys.argv[1:])
