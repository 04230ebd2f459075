"""The same work on many items, in threads. It pays where OpenCV and NumPy take long steps."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 8
AHEAD = 2
"""Items under way for each worker."""
MOST_DECODERS = 4
"""Each holds two images, which may be large."""
_NAME = "ism_worker"


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], most: int = MOST_WORKERS
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, made by `most` threads or as many as OpenCV may use.

    A worker starts no workers of its own.
    """
    count = min(most, cv2.getNumThreads(), len(items) if isinstance(items, Sized) else most)
    if count < 2 or threading.current_thread().name.startswith(_NAME):
        yield from ((item, work(item)) for item in items)
        return
    with ThreadPoolExecutor(count, _NAME) as pool:
        yield from submitted(lambda item: pool.submit(work, item), items, count)


def submitted(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], workers: int
) -> Iterator[tuple[Item, Result]]:
    """Keep some workers busy. An error of the items is raised after the results before it."""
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

    try:
        for item in until_failure():
            pending.append((item, submit(item)))
            if len(pending) >= AHEAD * workers:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for _, future in pending:
            future.cancel()
    if failure:
        raise failure[0]


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The result for each item, in order."""
    return [result for _, result in in_order(work, items)]
