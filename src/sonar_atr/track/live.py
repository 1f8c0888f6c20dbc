"""Keeping up with a live sonar by skipping the frames that arrive while one is worked on."""

import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def freshest(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the newest of `items` each time, while a thread goes on reading. The last is kept."""
    newest: list[Item] = []
    ending: list[BaseException | None] = []
    changed = threading.Condition()

    def read() -> None:
        failure = None
        try:
            for item in items:
                with changed:
                    if ending:  # Nobody is listening any more.
                        return
                    newest[:] = [item]
                    changed.notify()
        except BaseException as error:
            failure = error
        with changed:
            ending.append(failure)
            changed.notify()

    # A daemon, because it may be waiting on a silent pipe when the program ends.
    threading.Thread(target=read, name="live-input", daemon=True).start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: newest or ending)
                if not newest:
                    break
                item = newest.pop()
            yield item
        if ending[0] is not None:
            raise ending[0]
    finally:
        with changed:
            ending.append(None)
