import os
import signal
import subprocess
import sys
import threading
import time

import cv2
import drawn
import numpy as np
import pytest

from ism_tracker import IsmError, teach
from ism_tracker.io.model_file import to_archive
from ism_tracker.parallel import _Post, in_order, in_processes, on_all_cores


@pytest.fixture
def set_threads():
    before = cv2.getNumThreads()
    yield cv2.setNumThreads
    cv2.setNumThreads(before)


def thread_of(_):
    time.sleep(0.002)
    return threading.get_ident()


@pytest.mark.parametrize("threads", [1, 3])
def test_opencvs_setting_bounds_the_workers_and_their_own_work(set_threads, threads):
    set_threads(threads)
    used = on_all_cores(lambda _: on_all_cores(thread_of, range(4)), range(12))
    assert len({each for own in used for each in own}) == threads


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("spread", [in_order, in_processes])
def test_results_come_in_order_and_before_the_inputs_error(set_threads, threads, spread):
    def items():
        yield from range(9)
        raise OSError("cut short")

    def square(number):
        time.sleep(0.001 * (9 - number))
        return number**2

    set_threads(threads)
    results = []
    with pytest.raises(OSError, match="cut short"):
        results.extend(spread(square, items()))
    assert results == [(number, number**2) for number in range(9)]


def test_arrays_reach_the_workers_whole_also_if_too_large_to_share(set_threads, monkeypatch):
    set_threads(2)
    monkeypatch.setattr(_Post, "SLOT_BYTES", 1000)
    random = np.random.default_rng(0)
    items = [
        [random.integers(256, size=size, dtype=np.uint8) for size in sizes]
        for sizes in random.integers(1, 1200, (40, 2))
    ]
    for item, result in in_processes(np.concatenate, items):
        assert np.array_equal(result, np.concatenate(item))


def test_a_killed_worker_is_an_error(set_threads):
    set_threads(2)
    with pytest.raises(IsmError, match="was killed"):
        list(in_processes(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(4)))


def test_workers_end_with_a_killed_command():
    program = """import cv2, itertools, os
from ism_tracker.parallel import in_processes
cv2.setNumThreads(3)
for _, worker in in_processes(lambda _: os.getpid(), itertools.count()):
    print(worker, flush=True)"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as command:
        assert int(command.stdout.readline()) != command.pid
        command.kill()
        command.communicate(timeout=60)  # The pipe stays open while a worker lives.


def test_a_model_does_not_depend_on_the_number_of_threads(set_threads):
    pictures = [*drawn.pictures("cross", range(3)), *drawn.pictures("flag", range(3, 6))]
    files = set()
    for threads in (1, 3):
        set_threads(threads)
        files.add(to_archive(teach(pictures, features="edges")))
    assert len(files) == 1
