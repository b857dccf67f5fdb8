from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

import attrs

import audiograph as ag

_MOST_DEPTH, _MOST_MODELS = 4, 16
_depth: ContextVar[int] = ContextVar("depth", default=0)
_opened: ContextVar[list[str]] = ContextVar("opened")  # within the outermost one


class Model(ag.Block):
    """A trained pipeline as one node. It reads audio, and gives the frames of one of its own nodes.

    A model that is trained or saved with this node keeps a copy of it.
    """

    path_options = ("from",)
    takes_channels = True
    limited = False  # its own pipeline has been held to the limits

    @attrs.frozen
    class Config:
        from_: str = ag.option("", "A model folder, or the name of a trained pipeline such as `detect`.")
        output: str | None = ag.option(None, "The node whose frames it gives. By default, the model's scores.")
        frozen: bool = ag.option(True, "Whether training leaves its weights as they are.", retrain=False)

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        super().__init__(config, audio)
        graph = _open(config.from_)
        pipeline = graph.pipeline
        _require_same_audio(audio, pipeline.nodes[pipeline.source].instance.output)
        needed = pipeline.upstream([_output_of(graph, config.output)])
        if untrained := [name for name in graph.untrained.names() if name in needed]:
            raise ag.OptionError("from", f"`{config.from_}` has no weights for `{untrained[0]}`. Train it first.")
        vars(self)["_graph"] = graph  # not as a module: only the nodes that are used hold this node's weights
        self._used = {name: pipeline.nodes[name] for name in pipeline.tensor_nodes if name in needed}
        names = {pipeline.source: "input"}
        for name, part in self._used.items():
            names[name] = f"{name}_" if hasattr(self, name) else name
            self.add(names[name], part.instance, *(names[feeder] for feeder in part.inputs))
        if any(isinstance(module, ag.Gate) for module in self.modules()):
            self.add("past its gates", ag.Ungated(None, self.output))
        if config.frozen:
            self.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.config.frozen)

    def files(self) -> Sequence[Path]:
        return [path for part in self._used.values() for path in part.instance.files()]

    def makeup(self) -> list[Any]:
        found = []
        for name, part in self._used.items():
            options = attrs.asdict(part.config, recurse=False)
            # A copy of this model lies elsewhere, and computes the same.
            settings = {
                key: value for key, value in options.items() if key.removesuffix("_") not in part.kind.path_options
            }
            found.append([name, part.ports, repr(settings), part.instance.makeup()])
        return found

    def save_copy(self, folder: Path) -> dict[str, Path]:
        vars(self)["_graph"].save(folder)
        return {"from": folder}


def _open(name: str) -> ag.Graph:
    if not name:
        raise ag.OptionError("from", "name a model folder, or a trained pipeline such as `detect`.")
    if name.lower().endswith(".onnx"):
        raise ag.OptionError("from", "name the model folder that this file was exported from.")
    with _one_deeper(name):
        try:
            return ag.load(name)
        except ag.PipelineError as error:
            raise ag.OptionError("from", str(error)) from error


@contextmanager
def _one_deeper(name: str) -> Iterator[None]:
    if not _depth.get():
        _opened.set([])
    _opened.get().append(name)
    if _depth.get() >= _MOST_DEPTH or len(_opened.get()) > _MOST_MODELS:
        limits = f"up to {_MOST_MODELS} in all, and {_MOST_DEPTH} deep"
        raise ag.OptionError("from", f"a model may hold other models {limits}. Does `{name}` hold itself?")
    token = _depth.set(_depth.get() + 1)
    try:
        yield
    finally:
        _depth.reset(token)


def _output_of(graph: ag.Graph, chosen: str | None) -> str:
    known = graph.pipeline.tensor_nodes
    if chosen is None:
        own = graph.pipeline.heads or graph.frame_names(graph.pipeline.outputs)
        if len(own) != 1 or own[0] not in known:
            raise ag.OptionError(
                "output", f"say which of the model's nodes to use: {', '.join(known) or 'it has none'}."
            )
        return own[0]
    if chosen not in known:
        raise ag.OptionError(
            "output", f"the model has no node `{chosen}` that gives frames. {ag.io.suggest(chosen, known)}"
        )
    return chosen


def _require_same_audio(given: ag.Spec, wanted: ag.Spec) -> None:
    if not given.is_audio:
        raise ag.OptionError("input", "a model reads audio. Name an `input` that gives audio, such as the source.")
    if given.sample_rate != wanted.sample_rate:
        fix = f"Set the source to that rate, or put {{type: resample, sample_rate: {wanted.sample_rate}}} before it."
        raise ag.OptionError("input", f"the model hears {wanted.sample_rate} Hz, not {given.sample_rate} Hz. {fix}")
    if given.channels != wanted.channels:
        raise ag.OptionError("input", f"the model hears {wanted.channels} channel(s), and is given {given.channels}.")
