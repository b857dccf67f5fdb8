"""What only the user's own command or program may allow, and a pipeline file may not."""

import os

_DOWNLOADS = "AUDIOGRAPH_DOWNLOAD"


def allow_downloads() -> None:
    """Let nodes fetch pretrained models, in this process and those that it starts."""
    os.environ[_DOWNLOADS] = "1"


def downloads_allowed() -> bool:
    """Whether the user gave `--download` or called `allow_downloads`. A node must ask before it fetches a model."""
    return os.environ.get(_DOWNLOADS) == "1"
