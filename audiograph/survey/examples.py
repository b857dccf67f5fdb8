"""From what the user names as examples to a query for each label."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs
import numpy as np

from audiograph.core.errors import AudiographError
from audiograph.core.progress import unwatched
from audiograph.core.samples import Samples
from audiograph.data.dataset import Clip, Mark
from audiograph.data.decoded import decode
from audiograph.data.folders import find_audio, is_audio
from audiograph.data.reading import NoLabels, as_heard, read_dataset
from audiograph.pipeline.build import Pipeline
from audiograph.survey.embedding import Embedding
from audiograph.survey.likeness import Window
from audiograph.survey.names import Named

_STRETCH = re.compile(r"(.+)@(\d+\.?\d*|\.\d+)s?-(\d+\.?\d*|\.\d+)s?", re.DOTALL)
_MOST_EXAMPLES = 50  # of one label
_LONGEST = 60  # seconds
_WARM_UP = 3  # seconds of audio, for frames to be what they are within a long recording
_SILENT = 10 ** (-30 / 20)  # of the highest level
log = logging.getLogger(__name__)


class Example(NamedTuple):
    """A marked sound within its surroundings, or, without an `onset`, audio that is all the sound."""

    label: str
    audio: Samples
    seconds: float
    onset: float | None = None


class Query(NamedTuple):
    label: str
    vector: Samples
    seconds: float


def named_clips(examples: Sequence[Named], pipeline: Pipeline, label: str | None) -> list[Clip]:
    clips = [clip for example in examples for clip in _clips(example, pipeline)]
    if label is not None:
        clips = [_as_one(clip, label) for clip in clips]
    clips = [clip for clip in as_heard(clips, pipeline.nodes[pipeline.source].config) if clip.labels]
    if not clips:
        raise AudiographError("There is no example: no row has a label, or none has the verdict yes.")
    return clips


def _clips(example: Named, pipeline: Pipeline) -> list[Clip]:
    path = Path(example)
    if not os.path.exists(path) and (found := _STRETCH.fullmatch(str(path))):
        path, onset, offset = Path(found[1]), float(found[2]), float(found[3])
        if offset <= onset:
            raise AudiographError(f"{example}: the stretch must end after it starts, as in @1.2-2.0.")
        return [Clip(path, (path.stem,), (Mark(path.stem, onset, offset),))]
    if not os.path.exists(path):
        forms = "An example is call.wav, call.wav@1.2-2.0 with its times in seconds, a label table or a folder."
        raise AudiographError(f"{path}: there is no such file. {forms}")
    if path.is_file() and is_audio(path.name):
        return [Clip(path, (path.stem,))]
    try:
        return read_dataset(example, pipeline.registry)
    except NoLabels:
        if not (paths := find_audio(path)):
            raise
        return [Clip(each, (path.resolve().name,)) for each in paths]


def _as_one(clip: Clip, label: str) -> Clip:
    marks = clip.marks and tuple(attrs.evolve(mark, label=label) for mark in clip.marks)
    return attrs.evolve(clip, labels=(label,) if clip.labels else (), marks=marks)


def read_examples(clips: Sequence[Clip], sample_rate: int, channels: int = 1) -> Iterator[Example]:
    chosen = _not_too_many(clips)
    packed = any(clip.path.suffix.lower() != ".wav" for clip in chosen)  # reading a WAV takes less than hashing it
    decoded = decode(list(chosen), sample_rate, unwatched, channels, cached=packed)
    if len(decoded) < len(chosen):
        raise AudiographError("An example could not be read, so nothing was searched.")
    for clip, audio in decoded:
        length = len(audio) / sample_rate
        for mark in chosen[clip]:
            if clip.marks is None:
                sound = _without_silent_ends(audio, sample_rate)
                example = Example(mark.label, sound, len(sound) / sample_rate)
            elif mark.onset < length and mark.offset < length + 1:
                sound = audio[int(mark.onset * sample_rate) : int(mark.offset * sample_rate) + 1]
                example = Example(mark.label, audio, min(mark.offset, length) - mark.onset, mark.onset)
            else:
                raise AudiographError(f"{clip.path} lasts {length:g} s, so it has no {mark.onset:g}-{mark.offset:g} s.")
            if example.seconds > _LONGEST:
                raise AudiographError(
                    f"{clip.path}: an example lasts at most {_LONGEST} s. Name a part, as in {clip.path.name}@1.2-2.0."
                )
            if mark.offset > mark.onset and not sound.any():
                raise AudiographError(f"{clip.path}: this example is silent.")
            yield example


def _not_too_many(clips: Sequence[Clip]) -> dict[Clip, list[Mark]]:
    by_label = defaultdict(list)
    for clip in clips:
        for mark in clip.marks or [Mark(label, 0, np.inf) for label in clip.labels]:
            by_label[mark.label].append((clip, mark))
    chosen = defaultdict(list)
    for label, own in by_label.items():
        if len(own) > _MOST_EXAMPLES:
            log.info("Of the %d examples of `%s`, %d are used.", len(own), label, _MOST_EXAMPLES)
        for index in np.linspace(0, len(own), min(len(own), _MOST_EXAMPLES), endpoint=False, dtype=int):
            clip, mark = own[index]
            chosen[clip].append(mark)
    return chosen


def _without_silent_ends(audio: Samples, sample_rate: int) -> Samples:
    cell = max(1, sample_rate // 50)
    peaks = np.maximum.reduceat(np.abs(audio).reshape(len(audio), -1).max(1), np.arange(0, len(audio), cell))
    sounding = np.flatnonzero(peaks >= _SILENT * peaks.max())
    return audio[sounding[0] * cell : (sounding[-1] + 1) * cell]


def queries(examples: Sequence[Example], embedding: Embedding, usual: Samples) -> list[Query]:
    """The mean of each label's examples. `usual` is the mean frame of the audio to search."""
    by_label = defaultdict(list)
    for example in examples:
        by_label[example.label].append(example)
    return [
        Query(
            label,
            np.mean([_vector(example, embedding, usual) for example in own], 0),
            float(np.median([example.seconds for example in own])),
        )
        for label, own in by_label.items()
    ]


def _vector(example: Example, embedding: Embedding, usual: Samples) -> Samples:
    rate, window = embedding.model.sample_rate, Window.of(embedding.count(example.seconds), embedding.hop)
    if example.onset is None:
        # It is repeated on both sides, since a model would make much of a sudden silence there.
        margin = embedding.whole_hops(_WARM_UP)
        audio = np.pad(example.audio, [(margin, margin), (0, 0)][: example.audio.ndim], "wrap")
        first = embedding.first_frame(margin / rate, margin / rate + example.seconds)
        return embedding.embed([audio])[0][first : first + window.count].mean(0) - usual
    reach = window.reach * embedding.hop
    start = max(0, embedding.whole_hops(example.onset - reach - _WARM_UP))
    end = embedding.whole_hops(example.onset + example.seconds + embedding.lag + reach + embedding.hop)
    (frames,) = embedding.embed([example.audio[start:end]])
    onset = example.onset - start / rate
    first = embedding.first_frame(onset, onset + example.seconds)
    return window.vector(frames, max(0, min(first, len(frames) - window.count)), usual)
