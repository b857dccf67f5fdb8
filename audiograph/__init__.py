"""One YAML audio graph that trains with gradients and runs live with the same results.

Each name in `api.py` loads on first use, so that torch is imported only by what needs it.
"""

import ast
from functools import cache
from importlib import import_module, resources
from typing import TYPE_CHECKING, Any


@cache
def _homes() -> dict[str, str]:
    """The module of each public name."""
    api = ast.parse(resources.files(__name__).joinpath("api.py").read_text("utf-8"))
    imports = [line for line in api.body if isinstance(line, ast.ImportFrom)]
    return {alias.name: str(line.module) for line in imports for alias in line.names}


if TYPE_CHECKING:
    from audiograph import io as io
    from audiograph.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return __dir__()
        if name == "io":
            return import_module("audiograph.io")
        if name not in _homes():
            raise AttributeError(f"module 'audiograph' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_homes()[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted(_homes())
