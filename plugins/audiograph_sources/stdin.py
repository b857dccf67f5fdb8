import sys
from collections.abc import Iterator, Sequence
from typing import Literal

import attrs

import audiograph as ag
from audiograph_sources.listening import Listening, WithChannel, check_channels


class Stdin(WithChannel):
    """Standard input, as `-`: WAV or another format that needs no seeking, or raw PCM if `rate` is given."""

    @attrs.frozen
    class Config(Listening):
        rate: int | None = ag.option(None, "The sample rate of raw PCM.", low=1000, high=768_000)
        channels: int = ag.option(1, "Of raw PCM, interleaved; and with `channel: all`, of any audio.", low=1, high=64)
        encoding: Literal["s16le", "s32le", "f32le"] = ag.option("s16le", "Of raw PCM.")

        def __attrs_post_init__(self) -> None:
            check_channels(self.channel, self.channels, is_raw=True)

    @classmethod
    def accepts(cls, name: str) -> bool:
        return name == "-"

    def recordings(self, names: Sequence[str]) -> Iterator[ag.Recording]:
        if sys.stdin.isatty():
            raise ag.AudiographError("Standard input is a terminal. Pipe audio into it.")
        config = self.config

        def heard() -> Iterator[ag.Samples]:
            # Unbuffered: a buffer's lock, held by a waiting thread, would abort the interpreter's exit.
            with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
                if config.rate is None:
                    chunks = ag.io.decode_pipe(pipe, "-")
                else:
                    pcm = ag.io.Pcm(config.encoding, config.channels)
                    chunks = ((pcm.decode(data), config.rate) for data in iter(lambda: pipe.read(2**16), b""))
                yield from config.converted(chunks, "-")

        def read() -> Iterator[ag.Samples]:
            return recording.arrivals(config.sample_rate).passing(heard())

        recording = ag.Recording("-", read, live=True)
        yield recording
