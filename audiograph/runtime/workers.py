"""Running one function on many jobs: on this machine's cores, or on a Ray cluster."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from audiograph.errors import AudiographError, needing

T = TypeVar("T")
_RETRIES = 3


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(
    function: Callable[..., T],
    jobs: Iterable[tuple[Any, ...]],
    workers: int | None = None,
    ray: str | None = None,
    gpus: bool = False,
) -> Iterator[T]:
    """`function(*job)` for each job, in order. With `gpus`, each of Ray's tasks gets one."""
    if ray is not None:
        return _on_ray(function, jobs, ray, gpus)
    workers = workers or cores()
    return (function(*job) for job in jobs) if workers == 1 else _on_threads(function, jobs, workers)


def _on_threads(function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], workers: int) -> Iterator[T]:
    """Decoders and torch both release the interpreter's lock, and threads start at no cost."""
    threads, pool = (
        torch.get_num_threads(),
        ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)),
    )
    pending: deque[Future[T]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(function, *job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _on_ray(function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], address: str, gpus: bool) -> Iterator[T]:
    with needing("ray"):
        import ray
    if not ray.is_initialized():
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise AudiographError(f"No Ray cluster answers at {address}: {error}") from error
    task: Any = ray.remote(num_gpus=int(gpus), max_retries=_RETRIES)(_call)
    shared, folder = ray.put(function), os.getcwd()  # noqa: PTH109
    pending = deque(task.remote(shared, folder, job) for job in jobs)
    try:
        while pending:
            yield ray.get(pending.popleft())
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise AudiographError(f"A job failed on Ray after {_RETRIES} retries: {error}") from error
    finally:
        for job in pending:
            ray.cancel(job)


def _call(function: Callable[..., T], folder: str, job: tuple[Any, ...]) -> T:
    os.chdir(folder)  # the machines share their files, and paths may be relative
    return function(*job)
