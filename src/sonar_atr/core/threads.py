"""The process's one pool of threads, for work that releases the GIL."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_PREFIX = "sonar-atr"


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


def serial_blas() -> AbstractContextManager[Any]:
    """A block in which BLAS keeps to one thread, for work that `map_threads` spreads itself."""
    limit: AbstractContextManager[Any] = _libraries().limit(limits=1, user_api="blas")
    return limit


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
