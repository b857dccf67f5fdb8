import io
import tempfile
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import soundfile

import audiograph as ag

_KEPT_SECONDS = 120  # far longer than an event takes to be announced


class Clips(ag.Sink):
    """Each event as a WAV file at the pipeline's rate, in a folder for its label."""

    reads = "all"
    endings = ("",)
    binary = True

    @attrs.frozen
    class Config:
        margin: ag.Duration = ag.option(ag.Duration("100ms"), "Kept before and after each event; at most a minute.")

    def __init__(self, config: Any, sources: Mapping[str, ag.Spec], target: ag.Target) -> None:
        if target.folder is None:
            raise ag.AudiographError("The `clips` sink fills a folder. Give --out a name without an ending.")
        audio = [name for name, spec in sources.items() if spec.is_audio]
        if not audio or not any(spec.labels for spec in sources.values()):
            raise ag.AudiographError("The `clips` sink reads the source and an `events` node.")
        super().__init__(config, sources, target)
        self._source, self._rate = audio[0], sources[audio[0]].sample_rate
        self._margin = min(sources[audio[0]].frames(config.margin, least=0), 60 * self._rate)
        # An event can last for hours, so the audio waits on disk. It holds the samples from `_first` to `_heard`.
        self._spool = tempfile.TemporaryFile(dir=target.folder)  # noqa: SIM115
        self._first = self._heard = self._open = 0
        self._ended: list[ag.Event] = []

    def write(self, recording: ag.Recording, outputs: ag.Outputs) -> None:
        samples = np.ascontiguousarray(outputs[self._source].row(0).cpu())
        self._spool.seek(0, io.SEEK_END)
        self._spool.write(samples.data)
        self._heard += len(samples)
        for events in (each for each in outputs.values() if isinstance(each, ag.Events)):
            self._open += len(events.onsets[0]) - len(events[0])
            self._ended += events[0]
        while self._ended and self._ended[0].offset * self._rate + self._margin <= self._heard:
            self._save(recording, self._ended.pop(0))
        kept = _KEPT_SECONDS * self._rate
        if not self._open and not self._ended and self._heard - self._first > 4 * kept:
            self._restart(self._heard - kept, self._read(self._heard - kept, self._heard))

    def end(self, recording: ag.Recording, seconds: float) -> None:
        for event in self._ended:
            self._save(recording, event)
        self._restart(0, b"")
        self._heard, self._open, self._ended = 0, 0, []

    def close(self) -> None:
        self._spool.close()

    def _restart(self, first: int, content: bytes) -> None:
        self._first = first
        self._spool.seek(0)
        self._spool.write(content)
        self._spool.truncate()

    def _read(self, start: int, stop: int) -> bytes:
        self._spool.seek(4 * (max(start, self._first) - self._first))
        return self._spool.read(4 * (stop - max(start, self._first)))

    def _save(self, recording: ag.Recording, event: ag.Event) -> None:
        start, stop = round(event.onset * self._rate) - self._margin, round(event.offset * self._rate) + self._margin
        wav = io.BytesIO()
        soundfile.write(wav, np.frombuffer(self._read(start, stop), np.float32), self._rate, "FLOAT", format="WAV")
        with self.create(
            event.label, f"{'_'.join(ag.short_path(recording))}_{event.onset:.2f}s", ending=".wav"
        ) as file:
            file.write(wav.getbuffer())
