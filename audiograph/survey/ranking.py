"""The stretches that are most like each query, in memory that does not grow with the audio."""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np

from audiograph.core.errors import AudiographError
from audiograph.core.samples import Samples
from audiograph.core.threads import count_threads
from audiograph.survey.embedding import Embedding
from audiograph.survey.examples import Query
from audiograph.survey.likeness import Whitening, Window
from audiograph.survey.shards import Shard, StoredRecording

_MOST_THREADS = 8  # more would only wait for the memory
_SPARE_SHARE, _LEAST_SPARE = 2, 100  # candidates beyond those that are asked for, since the full look reorders them


@attrs.frozen
class Hit:
    """A stretch of `file`, in seconds. Its `score` is 1 if it is the same as the example, and 0 if unrelated."""

    file: str
    label: str
    onset: float
    offset: float
    score: float


def best_hits(
    queries: Sequence[Query], shards: Iterable[Shard], embedding: Embedding, whitening: Whitening, top: int
) -> list[Hit]:
    """Up to `top` for each query, the best first. Of two that overlap, the better stays.

    Only a sequence of `shards` is read ahead.
    """
    size = top + max(_SPARE_SHARE * top, _LEAST_SPARE)
    lists = [Shortlist(query, embedding, whitening, size) for query in queries]
    weights = np.stack([each.weights for each in lists])

    def scan(shard: Shard) -> list[list[_Candidate]]:
        products = np.concatenate([weights @ block.T for block in shard.blocks(0, shard.frames)], 1)
        products -= (weights @ whitening.mean)[:, None]
        recordings = [slice(entry.start, entry.start + entry.frames) for entry in shard.entries]
        pairs = zip(lists, products, strict=True)
        return [each.candidates(shard, each.window.along(own, recordings)) for each, own in pairs]

    # With a shard for each thread, mapping and ranking are shared out as well as the product.
    with ThreadPoolExecutor(min(count_threads(), _MOST_THREADS)) as threads:
        for found in threads.map(scan, shards) if isinstance(shards, Sequence) else map(scan, shards):
            for shortlist, own in zip(lists, found, strict=True):
                shortlist.add(own)
    hits = [hit for shortlist in lists for hit in shortlist.hits()]
    return list(_apart(sorted(hits, key=lambda hit: (-hit.score, hit.file, hit.onset)), top))


@attrs.define
class _Candidate:
    product: float  # with the query, where the query itself has 1
    entry: StoredRecording
    frame: int  # in its recording
    shard: Shard
    vector: Samples | None = None


class Shortlist:
    """The `size` stretches so far whose product with one query is highest, and higher than their neighbours'."""

    def __init__(self, query: Query, embedding: Embedding, whitening: Whitening, size: int) -> None:
        self._query, self._embedding, self._whitening, self._size = query, embedding, whitening, size
        self._length = float(whitening.lengths(query.vector[None])[0])
        if not self._length:
            raise AudiographError(f"To this pipeline, the example of `{query.label}` sounds like all the rest.")
        self.weights = whitening.weights(query.vector) / self._length**2
        self.window = Window.of(embedding.count(query.seconds), embedding.hop)
        self._seconds = max(query.seconds, embedding.hop)
        self._candidates: list[_Candidate] = []

    def candidates(self, shard: Shard, products: np.ndarray) -> list[_Candidate]:
        lowest = self._candidates[-1].product if len(self._candidates) == self._size else 0
        ends = [entry.start + entry.frames for entry in shard.entries]
        above = np.flatnonzero(products > lowest)
        outdone, apart = np.zeros(len(products), bool), math.ceil(self._seconds / self._embedding.hop - 1e-6)
        found: list[_Candidate] = []
        for frame in above[np.argsort(-products[above], kind="stable")].tolist():
            number = bisect.bisect(ends, frame)
            entry = shard.entries[number]
            if not outdone[frame]:
                found.append(_Candidate(float(products[frame]), entry, frame - entry.start, shard))
                if len(found) == self._size:
                    break
            outdone[max(entry.start, frame - apart + 1) : min(ends[number], frame + apart)] = True
        return found

    def add(self, found: list[_Candidate]) -> None:
        self._candidates = sorted(self._candidates + found, key=lambda each: -each.product)[: self._size]
        if found and found[0].shard.is_passing:
            self._read_vectors()

    def hits(self) -> Iterator[Hit]:
        """A stretch gains nothing from being stronger than the example, so its score is at most its cosine."""
        if not self._candidates:
            return
        lengths = self._whitening.lengths(np.stack(self._read_vectors()))
        for candidate, length in zip(self._candidates, lengths.tolist(), strict=True):
            middle = self._embedding.middle(candidate.frame, self.window.count)
            onset = round(max(0.0, middle - self._seconds / 2), 3)
            offset = min(round(middle + self._seconds / 2, 3), math.floor(candidate.entry.seconds * 1000) / 1000)
            score = min(1.0, candidate.product / max(1.0, length / self._length))
            if offset > onset:
                yield Hit(candidate.entry.name, self._query.label, onset, offset, round(score, 4))

    def _read_vectors(self) -> list[Samples]:
        vectors = []
        for each in self._candidates:
            if each.vector is None:
                frames = each.shard.read(each.entry.start, each.entry.start + each.entry.frames)
                each.vector = self.window.vector(frames, each.frame, self._whitening.mean)
            vectors.append(each.vector)
        return vectors


def _apart(hits: Iterable[Hit], top: int) -> Iterator[Hit]:
    taken: dict[str, list[Hit]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for hit in hits:
        overlaps = any(hit.onset < other.offset and other.onset < hit.offset for other in taken[hit.file])
        if counts[hit.label] < top and not overlaps:
            taken[hit.file].append(hit)
            counts[hit.label] += 1
            yield hit
