"""Starts and ends a node. Nothing heavy is imported until signals and threads are settled."""

import contextlib
import os
import signal
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn

from ism_tracker.types.errors import IsmError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LARGEST_FRAME = 8 << 20


def _run(name: str) -> NoReturn:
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
    # glibc returns large blocks to the kernel until it has seen a larger one freed. Every frame
    # would cost hundreds of page faults.
    bytes(_LARGEST_FRAME)
    if find_spec("rclpy") is None:
        sys.exit(f"{name} is a ROS 2 node: source the ROS setup file first, or use ism-tracker")

    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    rclpy.init()
    executor = SingleThreadedExecutor()
    try:
        node = getattr(import_module(f"ism_tracker.ros.nodes.{name}"), f"{name.title()}Node")()
    except (IsmError, OSError) as error:
        _exit(f"{name}: {error}")
    executor.add_node(node)
    spinning = True
    try:
        # Not `spin_until_future_complete`, which keeps a callback for each message that it takes.
        while node.outcome is None and rclpy.ok():
            executor.spin_once()
    except Exception:
        # A signal ends the context under whichever call was using it.
        if rclpy.ok():
            raise
    with contextlib.suppress(Exception):
        node.destroy_node()
        rclpy.try_shutdown()
    _exit(f"{name}: {node.outcome}" if node.outcome else "")


def _exit(complaint: str = "") -> NoReturn:
    """Leave now. An orderly exit would wait for a worker in mid-frame, or abort under it."""
    if complaint:
        print(complaint, file=sys.stderr, flush=True)
    os._exit(1 if complaint else 0)


detector = partial(_run, "detector")
follower = partial(_run, "follower")
player = partial(_run, "player")
replay = partial(_run, "replay")
teacher = partial(_run, "teacher")
tracker = partial(_run, "tracker")
viewer = partial(_run, "viewer")
