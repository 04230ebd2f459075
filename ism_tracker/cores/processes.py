"""The same work on many frames, in processes.

A small frame's steps are so short that threads spend what they gain on passing Python's lock.
"""

import itertools
import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any

import cv2

from ism_tracker.cores.workers import AHEAD, MOST_WORKERS, Item, Result, submitted
from ism_tracker.vocabulary.errors import IsmError

_work: Callable[[Any], Any]
_post: "_Post"


class _Post:
    """Carries items to forks through shared memory. A pipe is too slow for frames."""

    SLOT_BYTES = 64 << 20

    def __init__(self, slots: int) -> None:
        self._memory = memoryview(mmap.mmap(-1, slots * self.SLOT_BYTES))
        self._starts = itertools.cycle(range(0, len(self._memory), self.SLOT_BYTES))

    def send(self, item: Any) -> tuple[bytes, list[slice]]:
        """A parcel, whose arrays last until every slot has been used again."""
        start, places = next(self._starts), []
        end = start + self.SLOT_BYTES

        def stays_in_parcel(buffer: pickle.PickleBuffer) -> bool:
            nonlocal start
            data = buffer.raw()
            if start + len(data) > end:
                return True
            places.append(slice(start, start + len(data)))
            self._memory[places[-1]] = data
            start += len(data)
            return False

        return pickle.dumps(item, 5, buffer_callback=stays_in_parcel), places

    def receive(self, data: bytes, places: list[slice]) -> Any:
        """The item of a parcel."""
        return pickle.loads(data, buffers=[self._memory[place] for place in places])


def in_processes(
    work: Callable[[Item], Result], items: Iterable[Item], most: int | None = None
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, made by `most` processes or as many as OpenCV has threads.

    They are forks, so `work` may be any function, but it can change nothing here. It is for
    commands: a program that already runs threads of its own cannot safely fork.
    """
    threads = cv2.getNumThreads()
    count = min(most or threads, threads, MOST_WORKERS)
    if count < 2 or sys.platform != "linux":
        yield from ((item, work(item)) for item in items)
        return
    post, context = _Post(AHEAD * count), multiprocessing.get_context("fork")
    with ProcessPoolExecutor(count, context, _begin, (work, post)) as pool:
        # The first job forks them all, now, while neither OpenCV nor a reader has a thread.
        cv2.setNumThreads(1)
        pool.submit(int)
        cv2.setNumThreads(threads)
        try:
            yield from submitted(lambda item: pool.submit(_do, *post.send(item)), items, count)
        except BrokenProcessPool:
            raise IsmError("a worker process was killed; is the memory full?") from None


def _begin(work: Callable[[Any], Any], post: _Post) -> None:
    global _work, _post
    _work, _post = work, post
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _do(data: bytes, places: list[slice]) -> Any:
    return _work(_post.receive(data, places))
