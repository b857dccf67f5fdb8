import logging
import queue
import time
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

import audiograph as ag
from audiograph_sources.clock import Clock, Listening

_BUFFER_SECONDS = 10
_BLOCKS_A_SECOND = 50
log = logging.getLogger("audiograph.sources")


def _portaudio() -> Any:
    try:
        with ag.needing("mic"):
            import sounddevice
    except OSError as error:
        raise ag.AudiographError("PortAudio is not installed. On Debian: apt install libportaudio2") from error
    return sounddevice


def _devices() -> str:
    inputs = [each for each in _portaudio().query_devices() if each["max_input_channels"]]
    lines = (f"mic:{d['index']}  {d['name']}, {d['default_samplerate']:.0f} Hz" for d in inputs)
    return "\n".join(lines) or "There is no input device."


class Mic(ag.Source):
    """A microphone: `mic` is the default one, `mic:N` or `mic:NAME` another, and `mic:list` lists them."""

    Config = Listening

    @classmethod
    def accepts(cls, name: str) -> bool:
        return name.partition(":")[0] == "mic" and "://" not in name

    def recordings(self, names: Sequence[str]) -> Iterator[ag.Recording]:
        if not names:
            raise ag.AudiographError("A pipeline file cannot open the microphone. Add the input `mic` to the command.")
        for name in names:
            device = name.partition(":")[2]
            if device == "list":
                print(_devices())
                continue
            try:
                found = _portaudio().query_devices(int(device) if device.isdecimal() else device or None, "input")
            except (ValueError, _portaudio().PortAudioError) as error:
                raise ag.InputError(f"{name}: there is no one such microphone.\n{_devices()}") from error
            yield Capture(name, found, self.config).recording


@attrs.define
class Capture:
    name: str
    device: dict[str, Any]
    config: Listening
    recording: ag.Recording = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.recording = ag.Recording(self.name, self._read, live=True)

    def _read(self) -> Iterator[ag.Samples]:
        rate = int(self.device["default_samplerate"])
        return ag.to_mono(((chunk, rate) for chunk in self._blocks(rate)), self.config.sample_rate, None, self.name)

    def _blocks(self, rate: int) -> Iterator[ag.Samples]:
        portaudio, clock, picked = _portaudio(), Clock(self.recording, rate), self.config.picked
        channels = picked or min(2, self.device["max_input_channels"])
        blocks: queue.Queue[tuple[ag.Samples, float]] = queue.Queue(_BUFFER_SECONDS * _BLOCKS_A_SECOND)
        lost, last = 0.0, time.monotonic()

        def arrived(block: ag.Samples, frames: int, _: object, status: Any) -> None:
            nonlocal lost, last
            now = time.monotonic()
            if status.input_overflow:
                lost += max(0, now - last - frames / rate)
            last = now
            try:
                blocks.put_nowait((block[:, -1].copy() if picked else block.mean(1), lost))
                lost = 0.0
            except queue.Full:
                lost += frames / rate

        try:
            size, index = rate // _BLOCKS_A_SECOND, self.device["index"]
            with portaudio.InputStream(rate, size, index, channels, np.float32, callback=arrived):
                log.info("Listening to %s. Ctrl-C stops.", self.device["name"])
                last = time.monotonic()
                while True:
                    block, gap = blocks.get(timeout=5)
                    for samples in (*(clock.silence(gap) if gap else ()), *clock.passing(block)):
                        yield samples[:, None]
        except (portaudio.PortAudioError, queue.Empty) as error:
            raise ag.InputError(f"{self.name}: {str(error) or 'the device stopped giving audio'}.") from error
