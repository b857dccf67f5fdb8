"""The one audio reader: any file, in chunks, as mono float32 at the rate that a graph wants."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from audiograph.core.ends import Samples
from audiograph.core.errors import InputError
from audiograph.data.containers import Chunks, container_chunks
from audiograph.data.mono import to_mono
from audiograph.data.wav import Pipe, understates

AUDIO_ENDINGS = frozenset(
    ".3gp .aac .aif .aifc .aiff .amr .au .avi .bwf .caf .flac .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 .mp4 "
    ".oga .ogg .opus .rf64 .w64 .wav .wave .webm .wma .wv".split()
)
_WHOLE_WAV = {"ignore_length": "1"}
_MPEG = re.compile(rb"\xff[\xe2\xe3\xf1-\xf3\xf9-\xfb]|G@")  # MP3, AAC and transport streams
_CHUNK = 2**16


def read_audio(path: str | os.PathLike[str], sample_rate: int, channel: int | None = None) -> Samples:
    """A whole file. Channels count from 1, and are mixed unless one is picked."""
    return np.concatenate([np.zeros(0, np.float32), *stream_audio(path, sample_rate, channel)])


def stream_audio(path: str | os.PathLike[str], sample_rate: int, channel: int | None = None) -> Iterator[Samples]:
    """A file in chunks, so that memory does not grow with its length."""
    return to_mono(_decode(Path(path)), sample_rate, channel, os.fspath(path))


def count_channels(path: str | os.PathLike[str]) -> int:
    with closing(_decode(Path(path))) as chunks:  # type: ignore[type-var]
        return next((chunk.shape[1] for chunk, _ in chunks), 1)


def decode_pipe(pipe: BinaryIO, name: str) -> Chunks:
    """Audio that cannot be sought in, passed on as it arrives."""
    reader = Pipe(pipe)
    if reader.head[:4] in (b"RIFF", b"RF64"):
        return _decode_container(reader, name, _WHOLE_WAV | {"probesize": "32", "max_size": "1024"}, "wav")
    if reader.head[:3] not in (b"Ogg", b"fLa", b"ID3", b"FOR", b"\x1aE\xdf", b".sn", b"caf") and not _MPEG.match(
        reader.head
    ):
        raise InputError(f"{name}: it has no audio header. For raw PCM, give --rate, and --channels or --encoding.")
    return _decode_container(reader, name, {"analyzeduration": "100000"})


def _decode(path: Path) -> Chunks:
    """libsndfile starts faster; FFmpeg reads the containers that it refuses."""
    try:
        with path.open("rb", buffering=0) as file:
            if not file.seekable():
                yield from decode_pipe(file, str(path))
                return
            whole = understates(file, os.fstat(file.fileno()).st_size)
            file.seek(0)
            try:
                sound = None if whole else soundfile.SoundFile(os.dup(file.fileno()))
            except soundfile.LibsndfileError:
                sound = None
            # libsndfile stops an MP3 without a length tag at its guess of the length.
            if sound is None or not 0 < sound.frames < 2**62 or sound.format == "MP3":
                file.seek(0)
                yield from _decode_container(file, str(path), _WHOLE_WAV if whole else {})
                return
            with sound:
                kind, scale = (
                    ("int16", 2**-15) if sound.subtype == "PCM_16" else ("float32", 1)
                )  # numpy converts faster
                while len(chunk := sound.read(_CHUNK, dtype=kind, always_2d=True)):
                    yield chunk if scale == 1 else np.multiply(chunk, scale, dtype=np.float32), sound.samplerate
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: the audio is damaged ({error.error_string})") from error


def _decode_container(file: Any, name: str, options: dict[str, str], format: str | None = None) -> Chunks:
    import av

    try:
        # A playlist could name other files and URLs. With no protocol allowed, FFmpeg opens none.
        options = options | {"protocol_whitelist": "none"}
        with av.open(file, "r", format, options) as container:
            yield from container_chunks(container, name, live=not hasattr(file, "seek"))
    except (av.FFmpegError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{name}: it is no audio file, or it is damaged ({reason}).") from error
