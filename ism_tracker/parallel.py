"""Spreading work over the processor's cores, and keeping libraries from fighting for them.

A small frame's steps are so short that threads spend what they gain on passing Python's lock.

Ours are small, and BLAS threads spin as they wait for each other. On a busy machine, as a robot's
is, that made detection and teaching four times as slow as one thread.
"""

import atexit
import itertools
import mmap
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import ContextDecorator, closing, suppress
from typing import Any, TypeVar

import cv2
from threadpoolctl import ThreadpoolController

from ism_tracker.types.errors import IsmError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 8
AHEAD = 2
"""Items under way for each worker."""
MAX_DECODERS = 4
"""Each holds two images, which may be large."""
_NAME = "ism_worker"


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], most: int = MAX_WORKERS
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
    count = min(most or threads, threads, MAX_WORKERS)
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


class OneBlasThread(ContextDecorator):
    """Limits the BLAS libraries that are loaded by now, until the last caller has left."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self._lock = threading.Lock()
        self._callers = 0
        self._limited: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                counts = ((library, library.get_num_threads()) for library in self._libraries)
                self._limited = [(library, count) for library, count in counts if count != 1]
                for library, _ in self._limited:
                    library.set_num_threads(1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                for library, count in self._limited:
                    library.set_num_threads(count)
