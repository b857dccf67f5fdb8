"""Finding plugins. Everything that ships is found the same way."""

import importlib.util
import logging
import os
import re
import sys
import traceback
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs
import pluggy

from audiograph.core.ends import Decoder, Sink, Source
from audiograph.core.errors import PipelineError, suggest
from audiograph.graph.node import Node

hookspec = pluggy.HookspecMarker("audiograph")
hookimpl = pluggy.HookimplMarker("audiograph")
log = logging.getLogger(__name__)


class Hooks:
    """Each hook returns a mapping from the names that users write to what they stand for."""

    @hookspec
    def audiograph_nodes(self) -> Mapping[str, type] | None:
        """Subclasses of `Node`, `Source`, `Decoder` or `Sink`."""

    @hookspec
    def audiograph_pipelines(self) -> Mapping[str, Path] | None:
        """Pipeline files or model folders."""

    @hookspec
    def audiograph_datasets(self) -> Mapping[str, type] | None:
        """Subclasses of `DatasetReader`."""

    @hookspec
    def audiograph_augmentations(self) -> Mapping[str, type] | None:
        """attrs classes that follow `Augmentation`."""

    @hookspec
    def audiograph_losses(self) -> Mapping[str, type] | None:
        """attrs classes that follow `Loss`."""

    @hookspec
    def audiograph_objectives(self) -> Mapping[str, type] | None:
        """attrs classes that follow `Objective`."""


_HOOKS = {
    "node": "audiograph_nodes",
    "pipeline": "audiograph_pipelines",
    "dataset": "audiograph_datasets",
    "augmentation": "audiograph_augmentations",
    "loss": "audiograph_losses",
    "objective": "audiograph_objectives",
}


_NODES = (Node, Source, Decoder, Sink)
LOOSE = "ag.register"


@attrs.frozen
class Offer:
    value: Any
    package: str


class Registry:
    """The installed plugins, and any others that are passed in: modules or objects with hooks."""

    def __init__(self, *plugins: object) -> None:
        self._manager = pluggy.PluginManager("audiograph")
        self._manager.add_hookspecs(Hooks)
        self._offers: dict[str, dict[str, list[Offer]]] = {kind: defaultdict(list) for kind in _HOOKS}
        for entry in metadata.entry_points(group="audiograph"):
            package = entry.dist.name if entry.dist else entry.module
            try:
                self.register(entry.load(), package)
            except Exception as error:  # one broken plugin must not stop the others
                log.warning("Plugin `%s` of %s failed to load: %r", entry.name, package, error)
        for plugin in plugins:
            self.register(plugin)

    def __deepcopy__(self, memo: object) -> "Registry":
        return self  # a copy of a graph shares its plugins

    def __reduce__(self) -> tuple[Any, ...]:
        return installed, ()  # another process finds its own

    def register(self, plugin: object, package: str | None = None) -> None:
        if self._manager.is_registered(plugin):
            return
        name = self._manager.register(plugin)
        for kind, hook in _HOOKS.items():
            for implementation in getattr(self._manager.hook, hook).get_hookimpls():
                if implementation.plugin is plugin:
                    for key, value in (implementation.function() or {}).items():
                        self._offers[kind][key].append(Offer(value, package or str(name)))

    def register_loose(self, plugin: "type | Path", name: str | None = None) -> None:
        """A class, or the classes of a Python file. Defining a name again, as in a notebook, replaces it."""
        if isinstance(plugin, Path):
            module = _imported(plugin)
            if any(hasattr(module, hook) for hook in _HOOKS.values()):
                self.register(module, plugin.name)
                return
            own = [
                each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__
            ]
            kinds = [kind for kind in own if issubclass(kind, _NODES) and not kind.__name__.startswith("_")]
            if not kinds:
                raise PipelineError(f"{plugin} defines no node class and no hook.")
        else:
            if not issubclass(plugin, _NODES):
                raise PipelineError(f"`{plugin.__name__}` is no subclass of `Node`, `Source`, `Decoder` or `Sink`.")
            kinds = [plugin]
        for kind in kinds:
            key = name or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower()
            package = plugin.name if isinstance(plugin, Path) else LOOSE
            others = [offer for offer in self._offers["node"][key] if offer.package != package]
            self._offers["node"][key] = [*others, Offer(kind, package)]

    def offers(self, kind: str) -> dict[str, list[Offer]]:
        return dict(sorted(self._offers[kind].items()))

    def find(self, kind: str, name: str) -> Offer:
        offers = self._offers[kind].get(name)
        if not offers:
            raise PipelineError(f"there is no {kind} type `{name}`. {suggest(name, self._offers[kind])}")
        if len(offers) > 1:
            packages = " and ".join(offer.package for offer in offers)
            raise PipelineError(f"the {kind} `{name}` is claimed by {packages}. Uninstall one of them.")
        return offers[0]


@cache
def installed() -> Registry:
    """The registry that is used wherever none is passed."""
    return Registry()


def register(plugin: Any, name: str | None = None) -> Any:
    """Add a node class, a Python file of them, or a module with hooks. `MyNode` gets the type `my_node`.

    Returns its argument, so it also serves as a class decorator.
    """
    if isinstance(plugin, type | str | os.PathLike):
        installed().register_loose(plugin if isinstance(plugin, type) else Path(plugin), name)
    else:
        installed().register(plugin)
    return plugin


def _imported(path: Path) -> Any:
    name = f"audiograph_loose_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not path.is_file():
        raise PipelineError(f"{path}: there is no such Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.origin]
        raise PipelineError(f"{path}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}") from error
    return module
