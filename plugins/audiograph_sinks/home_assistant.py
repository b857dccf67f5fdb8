"""Sounds as binary sensors, in the form that Home Assistant's MQTT discovery takes."""

import json
import re
import threading
import time
import zlib
from collections.abc import Iterable, Sequence

_SILENT_SECONDS = 30  # a source that has given no audio for this long is offline


class Sensors:
    """One for each source and label. The sink notes what it hears, and the sending thread asks what to publish."""

    def __init__(self, topic: str, labels: Sequence[str], prefix: str | None) -> None:
        self.status_topic = f"{topic}/status"
        self._topic, self._prefix = topic, prefix
        self._labels = _slugs(labels)
        self._sources: dict[str, str] = {}
        self._heard: dict[str, float | None] = {}  # when each source last gave audio; None once it has ended
        self._lock = threading.Lock()

    def hear(self, source: str, ended: bool = False) -> None:
        with self._lock:
            self._heard[source] = None if ended else time.monotonic()
            if source not in self._sources:
                self._sources = _slugs(self._heard)

    def state_topic(self, source: str, label: str) -> str | None:
        with self._lock:
            has_sensor = label in self._labels and source in self._sources
            return f"{self._topic}/{self._sources[source]}/sounds/{self._labels[label]}" if has_sensor else None

    def statuses(self) -> dict[str, tuple[str, str]]:
        """For each source, the topic of its status and what that should say."""
        with self._lock:
            since = time.monotonic() - _SILENT_SECONDS
            online = {source for source, heard in self._heard.items() if heard is not None and heard > since}
            return {
                source: (f"{self._topic}/{slug}/status", "online" if source in online else "offline")
                for source, slug in self._sources.items()
            }

    def introductions(self, source: str, sounding: set[tuple[str, str]]) -> dict[str, str]:
        """By topic, the state of each of a source's sensors, and what makes Home Assistant add it."""
        status_topic, _ = self.statuses()[source]
        name = "standard input" if source == "-" else source
        device = "audiograph_" + _slug(status_topic.removesuffix("/status"))
        messages = {}
        for label, slug in self._labels.items():
            topic = self.state_topic(source, label)
            assert topic is not None
            messages[topic] = "ON" if (source, label) in sounding else "OFF"
            config = {
                "name": label,
                "unique_id": f"{device}_{slug}",
                "device_class": "sound",
                "state_topic": topic,
                "availability": [{"topic": self.status_topic}, {"topic": status_topic}],
                "availability_mode": "all",
                "device": {"identifiers": [device], "name": name, "manufacturer": "audiograph"},
            }
            if self._prefix:
                messages[f"{self._prefix}/binary_sensor/{device}/{slug}/config"] = json.dumps(config)
        return messages


def _slug(name: str) -> str:
    """Discovery allows only ASCII letters, digits, `_` and `-`. A checksum stands in for other letters."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    return "_".join(words if words and name.isascii() else [*words, _checksum(name)])


def _slugs(names: Iterable[str]) -> dict[str, str]:
    """No two are the same."""
    slugs: dict[str, str] = {}
    for name in names:
        slug = "stdin" if name == "-" else _slug(name)
        slugs[name] = f"{slug}_{_checksum(name)}" if slug in slugs.values() else slug
    return slugs


def _checksum(name: str) -> str:
    return f"{zlib.crc32(name.encode(errors='replace')):08x}"
