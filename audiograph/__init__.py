"""One YAML audio graph that trains with gradients and runs live with the same results.

Names load on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from audiograph.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        api = import_module("audiograph.api")
        if name != "__all__" and name not in api.__all__:
            raise AttributeError(f"module 'audiograph' has no attribute {name!r}")
        globals()[name] = getattr(api, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return import_module("audiograph.api").__all__
