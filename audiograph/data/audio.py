"""The one audio reader: any file, in chunks, as mono float32 at the rate that a graph wants."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile
import soxr

from audiograph.errors import InputError
from audiograph.graph.ends import Samples
from audiograph.graph.samples import silence_bad

AUDIO_ENDINGS = frozenset(
    ".3gp .aac .aif .aifc .aiff .amr .au .avi .bwf .caf .flac .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 .mp4 "
    ".oga .ogg .opus .rf64 .w64 .wav .wave .webm .wma .wv".split()
)
LOWEST_RATE, HIGHEST_RATE = 1000, 768_000
MOST_CHANNELS = 64
_CHUNK = 2**16

Chunks = Iterator[tuple[Samples, int]]  # `[samples, channels]`, and their rate


def read_audio(path: str | os.PathLike[str], sample_rate: int, channel: int | None = None) -> Samples:
    """A whole file. Channels count from 1, and are mixed unless one is picked."""
    return np.concatenate([np.zeros(0, np.float32), *stream_audio(path, sample_rate, channel)])


def stream_audio(path: str | os.PathLike[str], sample_rate: int, channel: int | None = None) -> Iterator[Samples]:
    """A file in chunks, so that memory does not grow with its length."""
    return to_mono(_decode(Path(path)), sample_rate, channel, os.fspath(path))


def count_channels(path: str | os.PathLike[str]) -> int:
    with closing(_decode(Path(path))) as chunks:  # type: ignore[type-var]
        return next((chunk.shape[1] for chunk, _ in chunks), 1)


def to_mono(
    chunks: Iterable[tuple[Samples, int]], sample_rate: int, channel: int | None, name: str
) -> Iterator[Samples]:
    """Mix or pick a channel, and resample. The result does not depend on how the audio was chunked."""
    resampler, done = None, 0
    for chunk, rate in chunks:
        channels = chunk.shape[1]
        if not LOWEST_RATE <= rate <= HIGHEST_RATE or channels > MOST_CHANNELS:
            limits = f"{LOWEST_RATE} to {HIGHEST_RATE} Hz and {MOST_CHANNELS} channels"
            raise InputError(f"{name}: {rate} Hz and {channels} channels is past the limits of {limits}.")
        if channel is not None and channel > channels:
            raise InputError(f"{name}: there is no channel {channel}; it has {channels}.")
        if channel is not None or channels == 1:
            mono = np.ascontiguousarray(chunk[:, (channel or 1) - 1])
        else:
            with np.errstate(invalid="ignore", over="ignore"):  # `silence_bad` reports these
                mono = np.einsum("sc->s", chunk) / channels
        mono = silence_bad(mono, rate, done, name)
        done += len(mono)
        if rate != sample_rate and resampler is None:
            resampler = soxr.ResampleStream(rate, sample_rate, 1)
        yield mono if resampler is None else resampler.resample_chunk(mono)
    if resampler is not None:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def find_audio(folder: Path) -> list[Path]:
    """The audio files below a folder, in order, without what operating systems leave there."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not is_litter(name)]
        found += [Path(parent, n) for n in files if not is_litter(n) and Path(n).suffix.lower() in AUDIO_ENDINGS]
    return sorted(found)


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "$RECYCLE.BIN", "@eaDir", "Thumbs.db", "desktop.ini")


def _decode(path: Path) -> Chunks:
    """libsndfile starts faster; FFmpeg reads the containers that it refuses."""
    try:
        with path.open("rb") as file:
            try:
                sound = soundfile.SoundFile(os.dup(file.fileno()))
            except soundfile.LibsndfileError:
                sound = None
            if sound is None or not 0 < sound.frames < 2**62:
                file.seek(0)
                yield from _decode_container(file, path)
                return
            with sound:
                while len(chunk := sound.read(_CHUNK, dtype="float32", always_2d=True)):
                    yield chunk, sound.samplerate
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: the audio is damaged ({error.error_string})") from error


def _decode_container(file: object, path: Path) -> Chunks:
    import av

    try:
        # A playlist could name other files and URLs. With no protocol allowed, FFmpeg opens none.
        with av.open(file, "r", options={"protocol_whitelist": "none"}, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise InputError(f"{path}: it has no sound.")
            to_float = av.AudioResampler(format="flt", frame_size=_CHUNK // 4)
            for packet in container.demux(container.streams.audio[0]):
                for frame in [*packet.decode(), *([None] if packet.size == 0 else [])]:
                    for chunk in to_float.resample(frame):
                        yield np.asarray(chunk.to_ndarray(), np.float32).reshape(chunk.samples, -1), chunk.sample_rate
    except (av.FFmpegError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{path}: it is no audio file, or it is damaged ({reason}).") from error
