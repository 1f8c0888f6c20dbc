"""Progress of long loops. Silent until the command line or the review page listens."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, int, int | None], None]
"""Called with the task, the steps done and their total. `done == total` ends the task."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of everything in the block to `listener`; None mutes it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def progress(items: Iterable[Item], task: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, reporting each as a step of `task`."""
    listener = _listener.get()
    if listener is None:
        yield from items
        return
    if total is None and isinstance(items, Sized):
        total = len(items)
    done = 0
    try:
        for item in items:
            listener(task, done, total)
            yield item
            done += 1
    finally:
        listener(task, done, done)
