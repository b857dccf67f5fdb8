from pathlib import Path
from typing import Annotated

import typer

from audiograph.cli import options
from audiograph.cli.console import progress_bars


def distill(
    student: Annotated[str, typer.Argument(metavar="STUDENT", help="The pipeline that learns.")],
    audio: Annotated[list[Path], typer.Argument(metavar="AUDIO...", help="Files or folders. They need no labels.")],
    teacher: Annotated[str, typer.Option(metavar="PIPELINE", help="The model or pipeline to copy.")],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    labelled: Annotated[Path | None, typer.Option(metavar="DATASET", help="Also learn these true labels.")] = None,
    fold: options.FoldName = None,
    init: Annotated[str | None, typer.Option(metavar="MODEL", help="Start from these weights, or `none`.")] = None,
    labels: options.Labels = None,
    column: options.Columns = None,
    table: options.Tables = None,
    skip: options.Skip = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model in --out.")] = False,
    ray: options.Ray = None,
    workers: options.Workers = None,
    set: options.Settings = None,
    device: options.Device = "cpu",
    plugin: options.Plugins = None,
    download: options.Download = False,
) -> None:
    """Teach a pipeline to copy another's scores. The same command resumes a run that was stopped."""
    from audiograph.training.distill import distill

    with progress_bars() as progress:
        distill(
            student,
            audio,
            out,
            options.settings(set),
            teacher=teacher,
            labelled=labelled and options.dataset(labelled, column, table, skip),
            fold=options.fold_of(fold),
            init=init,
            labels=options.listed(labels),
            overwrite=overwrite,
            device=device,
            ray=ray,
            workers=workers,
            progress=progress,
        )
    print(out)
