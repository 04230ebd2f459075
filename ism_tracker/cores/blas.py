"""Holding matrix products to one thread while the library works.

Ours are small, and BLAS threads spin as they wait for each other. On a busy machine, as a robot's
is, that made detection and teaching four times as slow as one thread.
"""

import threading
from contextlib import ContextDecorator
from typing import Any

from threadpoolctl import ThreadpoolController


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
