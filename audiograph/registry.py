"""Finding plugins. Everything that ships is found the same way."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs
import pluggy

from audiograph.errors import PipelineError, suggest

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
