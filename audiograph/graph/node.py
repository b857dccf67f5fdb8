"""The node contract: an output spec, a timing, an initial state and one pure step."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, ClassVar

import attrs
from torch import Tensor, nn

from audiograph.core.errors import PipelineError
from audiograph.core.options import Configurable
from audiograph.core.spec import Spec
from audiograph.graph.limits import (
    MOST_FEATURES,
    MOST_PARAMETERS,
    MOST_VALUES_A_SECOND,
    MOST_WAIT_SECONDS,
    require_within,
)
from audiograph.graph.span import Count, Span

type State = tuple[Tensor, ...]
"""What a node remembers between steps: tensors of fixed shapes, whose first axis is the batch."""


@attrs.frozen
class Timing:
    """For every `takes` frames in, `gives` frames come out, `delay` output frames late."""

    takes: int = attrs.field(default=1, validator=attrs.validators.ge(1))
    gives: int = attrs.field(default=1, validator=attrs.validators.ge(1))
    delay: int = attrs.field(default=0, validator=attrs.validators.ge(0))
    together: bool = False  # True if even the first frame that it gives may depend on the last that it takes


ONE_FOR_ONE = Timing()


@attrs.define
class Inputs:
    """One step's inputs, aligned in time, with zeros in their invalid frames."""

    ports: tuple[Tensor, ...]  # in the order of the constructor's specs
    span: Span
    # In training, a node that is `per_decision` may give only these `[batch, n]` frames. All have this one choice.
    only: tuple[Tensor, int] | None = None

    @property
    def frames(self) -> Tensor:
        """`[batch, frames, *shape]`: the input of the first port."""
        return self.ports[0]

    @property
    def valid(self) -> Tensor:
        """`[batch, frames]`: false for the frames before a recording's start and after its end."""
        return self.span.valid


@attrs.frozen
class LearnedFilters:
    """A filterbank before and after training, in hertz. A node's method `learned_filters` returns one."""

    start_centres: list[float]
    start_widths: list[float]
    centres: list[float]
    widths: list[float]


class Node(nn.Module, Configurable):
    """A tensor operation that runs offline and live through the same `step`.

    The loader calls `cls(config, *specs)`: the constructor's parameters after `config` are the ports.
    """

    role = "node"
    limited: ClassVar[bool] = True  # False if its size is the user's own download, and counts toward no limit
    takes_channels: ClassVar[bool] = False  # True if it reads several channels together. Otherwise it runs on each
    least_channels: ClassVar[int] = 1  # how many `check_node` gives it
    clears_itself: ClassVar[bool] = False  # True if it needs no zeros in its invalid frames, and puts them in itself
    whole_clip: bool = False  # True if the step must see all of a recording at once, and so cannot stream
    eager: str = ""  # why the step cannot be exported, if so
    mixed_precision: bool = False  # True if it may train under bfloat16 autocast, and be given bfloat16
    hears: tuple[float, float] | None = None  # in hertz, for a frontend that takes in only part of the spectrum
    per_decision: bool = False  # True if a frame depends on no decision but its own, and is skipped without one

    def __init__(
        self, config: Any, frames: Spec, *, shape: tuple[int, ...] | None = None, timing: Timing = ONE_FOR_ONE
    ) -> None:
        """`frames` is the spec of the first port, and becomes `self.input`. This also sets the spec `self.output`.

        `shape` is that of one output frame. Without it, the output has the input's features.
        """
        super().__init__()
        self.config = config
        self.input = frames
        self.timing = timing
        self.output = frames.with_(rate=frames.rate * Fraction(timing.gives, timing.takes)).shaped(shape)
        require_within(self.output.features, MOST_FEATURES, "values in a frame")
        require_within(self.output.features * self.output.rate, MOST_VALUES_A_SECOND, "values a second")
        require_within((timing.delay + 1) / self.output.rate, MOST_WAIT_SECONDS, "seconds to give a frame")

    @classmethod
    def made(cls, config: Any, *specs: Spec, **named: Spec) -> Node:
        from audiograph.graph.channels import EachChannel

        counts = [spec.channels for spec in (*specs, *named.values())]
        if cls.takes_channels or min(counts) < 2:
            return super().made(config, *specs, **named)
        if len(set(counts)) > 1:
            raise PipelineError(f"its inputs have {' and '.join(map(str, counts))} channels, and need the same.")
        mono = [spec.with_(shape=(), channels=1) for spec in specs]
        mono_named = {port: spec.with_(shape=(), channels=1) for port, spec in named.items()}
        return EachChannel(super().made(config, *mono, **mono_named), len(counts), counts[0])

    def initial_state(self, batch: int) -> State:
        """The state at the start of a recording, for `batch` rows. audiograph moves it to the device."""
        return ()

    def step(self, inputs: Inputs, state: State) -> tuple[Tensor, State]:
        """Return the output `[batch, frames, *shape]` and the next state. Frames come in multiples of `takes`."""
        raise NotImplementedError

    def length(self, frames: Count) -> Count:
        """How many output frames a recording of `frames` input frames has."""
        takes, gives = self.timing.takes, self.timing.gives
        return frames if takes == gives else (frames * gives + takes - 1) // takes

    def cap(self, batch: int) -> int | None:
        """How many blocks to take in one step, where more would be slower. `None` takes all on offer."""
        return None

    def frequency_range(self) -> tuple[float, float]:
        """What a frontend, or one of its parts, `hears`. By default, all up to half the sample rate."""
        declared = (part.hears for part in self.modules() if isinstance(part, Node) and part.hears)
        return next(declared, (0, self.input.sample_rate / 2))

    def learned_filters(self) -> LearnedFilters | None:
        """A learnable filterbank returns its filters, for `check --filters` and `compare` to plot."""
        return None

    def makeup(self) -> list[Any]:
        kinds = [type(module) for module in self.modules()]
        settings = [
            (name, value)
            for module in self.modules()
            for name, value in vars(module).items()
            if isinstance(value, int | float | str) and name != "training" and not name.startswith("_")
        ]
        return [kinds, settings, [each.numpy(force=True) for each in (*self.parameters(), *self.buffers())]]

    @classmethod
    @contextmanager
    def counting(cls, sizes: list[int]) -> Iterator[None]:
        """Counts parameters as modules take them, which is before they are filled."""

        def count(_module: object, _name: str, parameter: Tensor | None) -> None:
            if cls.limited and parameter is not None:
                sizes.append(parameter.numel())
                require_within(sum(sizes), MOST_PARAMETERS, "parameters or more")

        hook = nn.modules.module.register_module_parameter_registration_hook(count)
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "allocate" not in str(error):
                raise
            raise PipelineError("it is too large for this computer's memory.") from error
        finally:
            hook.remove()

    def output_span(self, span: Span) -> Span:
        """Where the frames lie that this node gives for the input `span`."""
        if self not in span.after:
            span.after[self] = self._span_after(span)
        return span.after[self] or span

    def _span_after(self, span: Span) -> Span | None:
        takes, gives, delay = self.timing.takes, self.timing.gives, self.timing.delay
        length = None if span.length is None else self.length(span.length)
        if takes == gives and not delay and length is span.length:
            return None  # a span that held itself would keep its tensors until a garbage collection
        return attrs.evolve(
            span,
            length=length,
            frames=span.frames // takes * gives,
            most=span.most // takes * gives,
            stride=span.stride // takes * gives,
            lead=span.lead // takes * gives + delay,
        )
