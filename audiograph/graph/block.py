"""Nodes made of other nodes."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from audiograph.core.options import owner_of
from audiograph.core.spec import Spec
from audiograph.graph.node import Node


@attrs.frozen
class Part:
    """A node, and the names of the edges that feed its ports."""

    name: str
    node: Node
    inputs: tuple[str, ...]

    @property
    def owner(self) -> str:
        """The pipeline's node that this is, or is a part of."""
        return owner_of(self.name)


class Block(Node):
    """A node made of other nodes, its parts. Call `add` in the constructor, and write no `step`.

    audiograph masks and aligns the parts as it does a pipeline's nodes. `self.output` is always the spec of the last
    part added, and that part gives the block's output.
    """

    def __init__(self, config: Any, frames: Spec, **ports: Spec | None) -> None:
        """Further ports are passed by the names that the parts read them by. Those left open are None."""
        super().__init__(config, frames)
        self._ports = ["input", *(name for name, spec in ports.items() if spec is not None)]
        self._parts: list[Part] = []

    @property
    def last(self) -> str:
        """The name of the last part added."""
        return self._parts[-1].name if self._parts else "input"

    def add(self, name: str, node: Node, *inputs: str) -> None:
        """Add a part that reads the last one, or else the named parts; `"input"` is the block's own input."""
        self.add_module(name, node)
        self._parts.append(Part(name, node, inputs or (self.last,)))
        self.output = node.output


def flatten(wired: Sequence[Part]) -> Iterator[Part]:
    """Replace each block by its parts, named `block.part`. The last part takes the block's own name."""
    for outer in wired:
        if not isinstance(outer.node, Block):
            yield outer
            continue
        parts = outer.node._parts
        names = {part.name: f"{outer.name}.{part.name}" for part in parts}
        names |= dict(zip(outer.node._ports, outer.inputs, strict=True)) | {outer.node.last: outer.name}
        yield from flatten([Part(names[p.name], p.node, tuple(names[i] for i in p.inputs)) for p in parts])
