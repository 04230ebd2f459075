"""The nodes' memory through a long run at 4K, with teaching, kills and time that jumps back.

test/ros/run.sh python -m benchmarks.ros_memory [--minutes 30] [--rate 2] [--one-process]

Nodes are killed only in the first third, since a restart would hide a leak.
"""

import argparse
import contextlib
import itertools
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.ros_recovery import Robot
from benchmarks.ros_rig import Rig, megabytes

SIZE, LAP_SECONDS, TEACHING_MINUTES = (3840, 2160), 20, 5


def note_peaks(robot: Robot, peaks: dict[str, float]) -> None:
    """Each node's highest resident memory, and that of the process that teaches."""
    while True:
        for name, process in list(robot.processes.items()):
            with contextlib.suppress(OSError, IndexError):
                tasks = Path(f"/proc/{process.popen.pid}/task").glob("*/children")
                children = [int(pid) for task in tasks for pid in task.read_text().split()]
                for key, pid in [(name, process.popen.pid), *(("teaching", c) for c in children)]:
                    peaks[key] = max(peaks.get(key, 0), megabytes(pid, "VmHWM"))
        time.sleep(0.2)


def run(robot: Robot, nodes: list[str], minutes: int) -> Iterator[list[object]]:
    robot.teach()
    start, victims = time.monotonic(), itertools.cycle(nodes)
    for minute in range(1, minutes + 1):
        robot.await_answers()
        robot.kill(next(victims) if minute <= minutes / 3 else "subscriber")
        if minute % (2 * TEACHING_MINUTES) == TEACHING_MINUTES:
            robot.teach("balloon")
            robot.forget("balloon")
        while time.monotonic() < start + 60 * minute:
            robot.drop_messages()
            time.sleep(1)
        yield [minute, *(f"{robot.processes[name].megabytes('RssAnon'):.0f}" for name in nodes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--rate", type=int, default=2, help="Frames a second.")
    parser.add_argument("--one-process", action="store_true")
    options = parser.parse_args()
    peaks: dict[str, float] = {}
    with Rig() as rig:
        robot = Robot(rig, SIZE, options.rate, LAP_SECONDS, one_process=options.one_process)
        nodes = [name for name in robot.processes if name != "subscriber"]
        threading.Thread(target=note_peaks, args=(robot, peaks), daemon=True).start()
        header = ("minute", *(f"{name}, own MB" for name in nodes))
        print_table(header, run(robot, nodes, options.minutes))
    peaks.pop("subscriber")
    print_table(("process", "peak resident MB"), ([k, f"{v:.0f}"] for k, v in peaks.items()))


if __name__ == "__main__":
    main()
