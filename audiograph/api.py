"""The public API: all that users and plugins may rely on, reached as `audiograph.NAME`."""

from audiograph.data.audio import count_channels, find_audio, is_litter, read_audio, stream_audio
from audiograph.data.batch import UNSURE, Augmentation, Batch, Loss, Objective
from audiograph.data.dataset import Clip, DatasetReader, Mark
from audiograph.errors import (
    AudiographError,
    BadSamplesWarning,
    InputError,
    OptionError,
    PipelineError,
    printable,
    suggest,
)
from audiograph.graph.bases import Pointwise, Recurrent, Windowed
from audiograph.graph.block import Block
from audiograph.graph.duration import Duration
from audiograph.graph.ends import Decoder, Decoding, Recording, Samples, Sink, Source
from audiograph.graph.gate import Gate
from audiograph.graph.node import Inputs, Node, State, Timing
from audiograph.graph.norm import MaskedBatchNorm
from audiograph.graph.options import option
from audiograph.graph.results import Event, Events, Frames, LearnedFilters, Outputs
from audiograph.graph.span import Count, Span
from audiograph.graph.spec import Spec
from audiograph.registry import Registry, hookimpl
from audiograph.runtime.graph import Graph, load
from audiograph.runtime.streams import Stream, Streams

__all__ = [
    "UNSURE",
    "AudiographError",
    "Augmentation",
    "BadSamplesWarning",
    "Batch",
    "Block",
    "Clip",
    "Count",
    "DatasetReader",
    "Decoder",
    "Decoding",
    "Duration",
    "Event",
    "Events",
    "Frames",
    "Gate",
    "Graph",
    "InputError",
    "Inputs",
    "LearnedFilters",
    "Loss",
    "Mark",
    "MaskedBatchNorm",
    "Node",
    "Objective",
    "OptionError",
    "Outputs",
    "PipelineError",
    "Pointwise",
    "Recording",
    "Recurrent",
    "Registry",
    "Samples",
    "Sink",
    "Source",
    "Span",
    "Spec",
    "State",
    "Stream",
    "Streams",
    "Timing",
    "Windowed",
    "count_channels",
    "find_audio",
    "hookimpl",
    "is_litter",
    "load",
    "option",
    "printable",
    "read_audio",
    "stream_audio",
    "suggest",
]
