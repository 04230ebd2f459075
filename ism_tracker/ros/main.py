"""Starts and ends nodes. Nothing heavy is imported until signals and threads are settled."""

import argparse
import contextlib
import ctypes
import json
import os
import signal
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn

from ism_tracker.settings.nodes import STAGES
from ism_tracker.types.errors import IsmError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LARGEST_FRAME = 10 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _run(*names: str) -> NoReturn:
    """Run some nodes in this process; with no names, those that the command line gives."""
    spinning = False

    def on_signal(*_: object) -> None:
        # Once the node spins, rclpy's own handler, which calls this one, wakes and stops it.
        if not spinning:
            _exit()

    for number in _STOP_SIGNALS:
        signal.signal(number, on_signal)
    # The `threads` parameter raises this later. A pool started now would spin for nothing.
    for pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
    _tune_allocator()
    # colcon's script names pip's packages here, and pkg_resources would demand them of apt.
    vars(sys.modules["__main__"]).pop("__requires__", None)
    options = _options(names)
    if find_spec("rclpy") is None:
        sys.exit("this is a ROS 2 node: source the ROS setup file first, or use ism-tracker")

    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    rclpy.init()
    executor = SingleThreadedExecutor()
    nodes = []
    for name in dict.fromkeys(options.nodes):
        kind = getattr(import_module(f"ism_tracker.ros.nodes.{name}"), f"{name.title()}Node")
        try:
            nodes.append(kind(options.overrides.get(name, {})))
        except (IsmError, OSError) as error:
            _exit(f"{name}: {error}")
    for node in nodes:
        executor.add_node(node)
        node.feed_watchdog()
    spinning = True
    try:
        # Not `spin_until_future_complete`, which keeps a callback for each message that it takes.
        while rclpy.ok() and all(node.outcome is None for node in nodes):
            executor.spin_once()
    except Exception:
        # A signal ends the context under whichever call was using it.
        if rclpy.ok():
            raise
    failures = [f"{node.get_name()}: {node.outcome}" for node in nodes if node.outcome]
    with contextlib.suppress(Exception):
        for node in nodes:
            node.destroy_node()
        rclpy.try_shutdown()
    _exit("; ".join(failures))


def _tune_allocator() -> None:
    """Have glibc reuse the memory of ordinary frames, and give that of 4K frames back at once.

    By itself it first returns both, at hundreds of page faults a frame, and later keeps both, in
    each thread's arena.
    """
    with contextlib.suppress(AttributeError, OSError, TypeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_FRAME)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_FRAME)


def _options(names: tuple[str, ...]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.set_defaults(nodes=names)
    if not names:
        parser.add_argument("nodes", nargs="+", choices=list(STAGES), help="The nodes to run.")
    parser.add_argument(
        "--overrides",
        type=json.loads,
        default={},
        help="Parameters by node, as JSON, in which text such as 1e3 stays text.",
    )
    words = [*sys.argv[1:], "--ros-args"]
    return parser.parse_known_args(words[: words.index("--ros-args")])[0]


def _exit(complaint: str = "") -> NoReturn:
    """Leave now. An orderly exit would wait for a worker in mid-frame, or abort under it."""
    if complaint:
        print(complaint, file=sys.stderr, flush=True)
    os._exit(1 if complaint else 0)


detector = partial(_run, "detector")
follower = partial(_run, "follower")
pipeline = _run
player = partial(_run, "player")
replay = partial(_run, "replay")
teacher = partial(_run, "teacher")
tracker = partial(_run, "tracker")
viewer = partial(_run, "viewer")
web = partial(_run, "web")
