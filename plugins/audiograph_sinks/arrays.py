import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

import audiograph as ag


class Npz(ag.Sink):
    """Frames for `numpy.load`: `FILE/NODE` is `[frames, *shape]`, and `FILE/NODE.times` has their times."""

    reads = "frames"
    endings = (".npz",)
    binary = True

    def __init__(self, config: Any, sources: Mapping[str, ag.Spec], target: ag.Target) -> None:
        super().__init__(config, sources, target)
        self._archive = zipfile.ZipFile(self.file, "w")
        # An array's header holds its length, so the frames wait on disk until that is known.
        self._waiting: dict[str, IO[bytes]] = {node: tempfile.TemporaryFile() for node in sources}  # noqa: SIM115

    def write(self, recording: ag.Recording, outputs: ag.Outputs) -> None:
        for node, frames in outputs.items():
            self._waiting[node].write(frames.numpy().tobytes())

    def end(self, recording: ag.Recording, seconds: float) -> None:
        name = recording.name.encode(errors="backslashreplace").decode()
        for node, spec in self.sources.items():
            waiting = self._waiting[node]
            count = waiting.tell() // (4 * spec.features)
            waiting.seek(0)
            with self._archive.open(f"{name}/{node}.npy", "w", force_zip64=True) as member:
                header = {"descr": "<f4", "fortran_order": False, "shape": (count, *spec.shape)}
                np.lib.format.write_array_header_1_0(member, header)
                shutil.copyfileobj(waiting, member)
            with self._archive.open(f"{name}/{node}.times.npy", "w", force_zip64=True) as member:
                np.save(member, spec.seconds(np.arange(count)))
            waiting.seek(0)
            waiting.truncate()

    def close(self) -> None:
        self._archive.close()
        for waiting in self._waiting.values():
            waiting.close()
