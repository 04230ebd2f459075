"""The same work on many items. OpenCV and NumPy release Python's lock, so threads are enough."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 8
"""Beyond this, threads only queue for Python's lock."""
MOST_DECODERS = 4
"""Each holds two images, which may be large."""
_NAME = "ism_worker"


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], most: int = MOST_WORKERS
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, made by `most` threads or as many as OpenCV may use.

    If the items end in an error, it is raised after the results of those before it.
    """
    count = min(most, cv2.getNumThreads())
    if count < 2 or threading.current_thread().name.startswith(_NAME):
        yield from ((item, work(item)) for item in items)
        return
    pending: deque[tuple[Item, Future[Result]]] = deque()
    failure: list[Exception] = []

    def until_failure() -> Iterator[Item]:
        try:
            yield from items
        except Exception as error:
            failure.append(error)

    def oldest() -> tuple[Item, Result]:
        item, future = pending.popleft()
        return item, future.result()

    with ThreadPoolExecutor(count, _NAME) as pool:
        for item in until_failure():
            pending.append((item, pool.submit(work, item)))
            if len(pending) >= 2 * count:
                yield oldest()
        while pending:
            yield oldest()
    if failure:
        raise failure[0]


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The result for each item, in order."""
    return [result for _, result in in_order(work, items, min(len(items), MOST_WORKERS))]
