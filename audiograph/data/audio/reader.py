"""The one audio reader: any file, in chunks, as float32 with the rate and channels that a graph wants."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import numpy as np

from audiograph.core.errors import InputError
from audiograph.core.samples import Samples
from audiograph.data.audio.audiomoth import expanded, is_audiomoth
from audiograph.data.audio.containers import container_parts
from audiograph.data.audio.decoders import WHOLE_WAV, file_parts, opened
from audiograph.data.audio.joined import members
from audiograph.data.audio.mono import keep_channels, to_mono
from audiograph.data.audio.pipe import Pipe
from audiograph.data.audio.sizes import ends_early
from audiograph.data.audio.timeline import Chunks, Cut, Parts, mended
from audiograph.data.audio.wav import WAV_MARKS, data_range

# Recorders' own formats, which no library decodes, and the maker's program that does. In a folder they are named.
_CONVERTERS = {
    ".wac": "Kaleidoscope",
    ".w4v": "Kaleidoscope",
    ".sud": "SoundTrap Host",
    ".ds2": "Olympus DSS Player",
    ".dvf": "Sony Sound Organizer",
    ".msv": "Sony Sound Organizer",
}
AUDIO_ENDINGS = frozenset(_CONVERTERS).union(
    ".3g2 .3ga .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .avi .bwf .caf .dss .flac .flv .m2ts .m4a .m4b .m4v .mka "
    ".mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mts .oga .ogg .ogv .opus .rf64 .spx .ts .w64 .wav .wave .webm .wma .wmv "
    ".wv".split()
)
_PIPED = re.compile(rb"Ogg|fLa|ID3|FOR|\x1aE\xdf|\.sn|caf|G@|\xff[\xe2\xe3\xf1-\xf3\xf9-\xfb]")  # last: TS, MP3 and AAC


def read_audio(
    path: str | os.PathLike[str], sample_rate: int, channel: int | None = None, *, channels: int = 1
) -> Samples:
    """Read a whole file as float32 `[samples]`, resampled to `sample_rate` hertz.

    Channels are mixed unless `channel` picks one, counting from 1. With several `channels`, the file must have that
    many, and they are kept as `[samples, channels]`. A file that cannot be read raises `InputError`.
    """
    chunks = list(stream_audio(path, sample_rate, channel, channels=channels))
    return np.concatenate(chunks) if chunks else np.zeros(0, np.float32)


def stream_audio(
    path: str | os.PathLike[str], sample_rate: int, channel: int | None = None, *, channels: int = 1
) -> Iterator[Samples]:
    """As `read_audio`, but in chunks, so that memory does not grow with the length of the file."""
    if channels > 1:
        return keep_channels(decode_file(Path(path)), sample_rate, channels, os.fspath(path))
    return to_mono(decode_file(Path(path)), sample_rate, channel, os.fspath(path))


def count_channels(path: str | os.PathLike[str]) -> int:
    """How many channels an audio file has."""
    with closing(decode_file(Path(path))) as chunks:  # type: ignore[type-var]
        return next((chunk.shape[1] for chunk, _ in chunks), 1)


def decode_pipe(pipe: BinaryIO, name: str) -> Chunks:
    """Decode a pipe's audio as it arrives, into pairs of `[samples, channels]` and their rate in hertz.

    `name` stands for the pipe in messages. Pass the result to `to_mono`.
    """
    reader = Pipe(pipe)
    if not reader.head.startswith(WAV_MARKS) and not _PIPED.match(reader.head):
        raise InputError(f"{name}: it has no audio header. For raw PCM, give --rate, and --channels or --encoding.")
    chunks = mended(_pipe_parts(reader, name), name, "pipe")
    return expanded(chunks, reader.audio[0], name) if reader.audio and is_audiomoth(reader.head, name) else chunks


def _pipe_parts(reader: Pipe, name: str) -> Parts:
    while True:
        is_wav = reader.head.startswith(WAV_MARKS)
        options = WHOLE_WAV | {"probesize": "32", "max_size": "1024"} if is_wav else {"analyzeduration": "100000"}
        with opened(reader, name, options, "wav" if is_wav else None) as container:
            yield from container_parts(container, name, "pipe")
        if reader.audio and ends_early(reader.done, *reader.audio):
            yield Cut()
        if not reader.next_file():
            return


def decode_file(path: Path) -> Chunks:
    name = str(path)
    try:
        with path.open("rb", buffering=0) as file:
            if not file.seekable():
                yield from decode_pipe(file, name)
                return
            if converter := _CONVERTERS.get(path.suffix.lower()):
                raise InputError(
                    f"{name}: only its maker's software reads this format. Make it a WAV with {converter}."
                )
            head = file.read(512)
            files = members(file, os.fstat(file.fileno()).st_size)
            if not is_audiomoth(head, name):
                yield from mended((part for each in files for part in file_parts(each, name)), name, "file")
                return
            for each in files:
                chunks, audio = mended(file_parts(each, name), name, "file"), data_range(each)
                yield from expanded(chunks, audio[0], name) if audio else chunks
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from error
