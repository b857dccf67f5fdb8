from pathlib import Path
from typing import Annotated

import typer

from audiograph.cli.console import progress_bars
from audiograph.cli.options import (
    Device,
    FoldName,
    LabelColumn,
    Overwrite,
    PipelineName,
    Settings,
    fold_of,
    listed,
    settings,
)

Dataset = Annotated[Path, typer.Argument(metavar="DATASET", help="A folder of labelled audio, or a label table.")]


def train(
    pipeline: PipelineName,
    dataset: Dataset,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    fold: FoldName = None,
    init: Annotated[str | None, typer.Option(metavar="MODEL", help="Start from this model's weights.")] = None,
    labels: Annotated[str | None, typer.Option(metavar="A,B", help="Train on only these labels.")] = None,
    label_column: LabelColumn = None,
    overwrite: Overwrite = False,
    set: Settings = None,
    device: Device = "cpu",
) -> None:
    """Train a pipeline into a model folder. The same command resumes a run that was stopped."""
    from audiograph.training.train import train

    with progress_bars() as progress:
        train(
            pipeline,
            dataset,
            out,
            settings(set),
            fold=fold_of(fold),
            init=init,
            labels=listed(labels),
            label_column=label_column,
            overwrite=overwrite,
            device=device,
            progress=progress,
        )
    print(out)


def evaluate():
    pass
