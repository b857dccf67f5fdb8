"""The pipelines that ship. A trained model's folder takes the name of the file that trained it."""

from pathlib import Path

import audiograph as ag


@ag.hookimpl
def audiograph_pipelines() -> dict[str, Path]:
    files = Path(__file__).parent.glob("*.yaml")
    return {file.stem: file.with_suffix("") if file.with_suffix("").is_dir() else file for file in files}
