"""The public API: all that users and plugins may rely on, reached as `audiograph.NAME`."""

from audiograph.core.consent import allow_downloads, downloads_allowed
from audiograph.core.duration import Duration
from audiograph.core.ends import Decoder, Decoding, Recording, Samples, Sink, Source, Target, short_path
from audiograph.core.errors import (
    AudiographError,
    AudioWarning,
    BadSamplesWarning,
    CutShortWarning,
    DamageWarning,
    InputError,
    OptionError,
    PipelineError,
    needing,
    printable,
    suggest,
)
from audiograph.core.events import Event, Events
from audiograph.core.frames import Frames, Outputs
from audiograph.core.options import option
from audiograph.core.registry import Registry, hookimpl, register
from audiograph.core.spec import Spec
from audiograph.core.urls import without_secrets
from audiograph.data.audio import count_channels, decode_pipe, read_audio, stream_audio
from audiograph.data.audio.containers import container_chunks
from audiograph.data.audio.mono import to_mono
from audiograph.data.audio.pcm import Pcm
from audiograph.data.dataset import UNSURE, Clip, Dataset, DatasetReader, LabelRow, Mark, label_key
from audiograph.data.folders import find_audio, find_files, is_audio, is_litter, is_store
from audiograph.data.reading import read_dataset, read_label_rows
from audiograph.data.scenes import SceneOptions, mix_scenes
from audiograph.data.store import FeatureStore
from audiograph.data.table import Grid, Row, Table, as_cell, csv_line, read_grid, read_rows, read_table, read_text
from audiograph.evaluation.compare import compare
from audiograph.evaluation.comparison import Comparison
from audiograph.evaluation.evaluate import Evaluation, evaluate
from audiograph.graph.bases import Pointwise, Recurrent, Windowed
from audiograph.graph.block import Block, Wired
from audiograph.graph.gate import Gate, Ungated
from audiograph.graph.head import Head
from audiograph.graph.node import Inputs, LearnedFilters, Node, State, Timing
from audiograph.graph.norm import MaskedBatchNorm
from audiograph.graph.span import Count, Span
from audiograph.jobs.extract import extract
from audiograph.jobs.models import load
from audiograph.jobs.run import LiveControl, run
from audiograph.onnx.export import export
from audiograph.runtime.graph import Graph
from audiograph.streaming.compiled import Compiled
from audiograph.streaming.streams import Stream, Streams
from audiograph.training.batch import Augmentation, Batch, Loss, Objective
from audiograph.training.distill import distill
from audiograph.training.train import train
