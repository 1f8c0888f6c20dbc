"""The process's one pool of threads, for work that releases the GIL."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_PREFIX = "sonar-atr"
_blas_lock = threading.Lock()
_blas_holds: list[Any] = []


def thread_count() -> int:
    """The cores that this process may use. OMP_NUM_THREADS lowers it, as it does for BLAS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(asked)) if asked.isdecimal() else cores or 1)


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. Nested calls run in place, so they cannot deadlock."""
    items = list(items)
    threads = thread_count()
    if min(threads, len(items)) <= 1 or threading.current_thread().name.startswith(_PREFIX):
        return [function(item) for item in items]
    return list(_pool(threads, os.getpid()).map(function, items))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix=_PREFIX)


@contextmanager
def serial_blas() -> Iterator[None]:
    """A block in which BLAS keeps to one thread, for work that `map_threads` spreads itself.

    The limit is the whole process's, so only the last of overlapping blocks lifts it.
    """
    with _blas_lock:
        limit = _blas_holds[0] if _blas_holds else _libraries().limit(limits=1, user_api="blas")
        _blas_holds.append(limit)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holds.pop()
            if not _blas_holds:
                limit.restore_original_limits()


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
