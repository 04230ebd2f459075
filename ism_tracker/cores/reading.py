"""Reading the next item while the last is worked on."""

import atexit
import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import Any, TypeVar

Item = TypeVar("Item")

_AHEAD = 2
_END = object()


def read_ahead(items: Generator[Item, None, None], *, newest: bool = False) -> Iterator[Item]:
    """The same items and errors, made in a thread while the caller works on the one before.

    With `newest`, an item that the caller is too slow for is dropped, so lag never builds up.
    """
    ready: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue(1 if newest else _AHEAD)
    abandoned = threading.Event()

    def drop_one() -> None:
        with suppress(queue.Empty):
            ready.get_nowait()

    def produce() -> None:
        failure = None
        try:
            with closing(items):
                for item in items:
                    if newest:
                        drop_one()
                    ready.put((item, None))
                    if abandoned.is_set():
                        return
        except BaseException as error:
            failure = error
        while not abandoned.is_set():
            with suppress(queue.Full):
                ready.put((_END, failure), timeout=0.05)
                return

    def stop() -> None:
        if not abandoned.is_set():
            abandoned.set()
            drop_one()
            thread.join()

    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    atexit.register(stop)  # Python aborts if it ends while a thread is inside OpenCV.
    try:
        while (next_up := ready.get())[0] is not _END:
            yield next_up[0]
        if next_up[1] is not None:
            raise next_up[1]
    finally:
        stop()
        atexit.unregister(stop)
