"""What `run` and `serve` need of a model, whether it is a graph or an exported file."""

from collections.abc import Sequence

from audiograph.core.decoder import Decoder
from audiograph.core.errors import PipelineError, suggest
from audiograph.core.frames import Outputs
from audiograph.core.options import owner_of
from audiograph.core.samples import Samples
from audiograph.pipeline.build import Pipeline
from audiograph.pipeline.fingerprint import fingerprint
from audiograph.streaming.engine import Engine
from audiograph.streaming.streams import Stream, Streams


class Model:
    pipeline: Pipeline

    @property
    def sample_rate(self) -> int:
        """The rate of the audio that it takes."""
        return self.pipeline.nodes[self.pipeline.source].instance.output.sample_rate

    @property
    def channels(self) -> int:
        """How many channels that audio has."""
        return self.pipeline.nodes[self.pipeline.source].instance.output.channels

    @property
    def on_gpu(self) -> bool:
        return False

    def ready(self) -> None:
        """Switch to eval mode, and raise `PipelineError` if a node still has random weights."""

    def shed(self) -> None:
        pass  # a compiled model saves memory from now on, for a command that opens its streams only once

    def needs_whole_clip(self, outputs: Sequence[str] | None = None) -> bool:
        return False

    def engine(self, frames: Sequence[str], slots: int, compiled: bool) -> Engine:
        """One that computes the nodes `frames`."""
        raise NotImplementedError

    def streams(self, slots: int, *, compiled: bool = True, outputs: Sequence[str] | None = None) -> Streams:
        """Open `slots` independent live streams that are computed together."""
        if slots < 1:
            raise PipelineError(f"The number of streams must be at least 1, not {slots}.")
        names = self.output_names(outputs)
        return Streams(self.engine(self.frame_names(names), slots, compiled), slots, names, self.decoders(names))

    def stream(self, *, compiled: bool = True, outputs: Sequence[str] | None = None) -> Stream:
        """Open one live stream that gives `outputs`, by default the pipeline's own.

        `compiled=False` skips compiling the step, so the stream starts sooner and runs more slowly.
        """
        return Stream(self.streams(1, compiled=compiled, outputs=outputs))

    def whole(self, recordings: Sequence[Samples], outputs: Sequence[str] | None = None) -> list[Outputs]:
        """The results of each whole recording, each as a batch of one."""
        raise NotImplementedError

    def fingerprint(self, outputs: Sequence[str]) -> str:
        """A key that changes with the wiring, options, weights, code and files that `outputs` depend on."""
        return fingerprint(self.pipeline, self.pipeline.upstream([owner_of(name) for name in outputs]))

    def known_outputs(self) -> list[str]:
        return [name for name, node in self.pipeline.nodes.items() if node.instance is not None]

    def output_names(self, outputs: Sequence[str] | None) -> tuple[str, ...]:
        """`outputs`, or else the pipeline's own."""
        for name in outputs or ():
            if name not in (known := self.known_outputs()):
                raise PipelineError(f"There is no output `{name}`. {suggest(name, known)}")
        return self.pipeline.outputs if outputs is None else tuple(outputs)

    def decoders(self, outputs: Sequence[str]) -> dict[str, tuple[Decoder, str]]:
        """Those among `outputs`, each with the node whose scores it reads."""
        nodes = {name: self.pipeline.nodes[name] for name in self.pipeline.named(Decoder) if name in outputs}
        return {name: (node.instance, node.inputs[0]) for name, node in nodes.items()}

    def frame_names(self, outputs: Sequence[str]) -> tuple[str, ...]:
        """The nodes whose frames `outputs` are, or are decoded from."""
        decoders = self.decoders(outputs)
        return tuple(dict.fromkeys(decoders[name][1] if name in decoders else name for name in outputs))
