"""What a node knows of its earlier runs, from small files in the ROS home."""

import hashlib
import json
import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ism_tracker.io.outputs import atomic_text

logger = logging.getLogger(__name__)

DEAF_SECONDS = 2.5, 5.0, 10.0
"""How long a publisher may stay unheard before each restart, in a node that was killed."""
UNPROVOKED_SECONDS = 20.0
"""The same, once, in any other: the dead process may have been anyone's."""
_RESTARTS = "ISM_TRACKER_RESTARTS"


def home() -> Path:
    """The package's folder in the ROS home."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser().absolute() / "ism_tracker"


def launch_identity() -> str:
    """The same for a process that its launcher starts again, and for no other.

    A respawn has the same parent and command line. An ID of a process is reused, so the parent is
    known by the boot and by its time of start too.
    """
    parts: list[object] = [os.getppid(), sys.argv]
    with suppress(OSError):
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        parts.append(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[19])
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class SavedState:
    """The values that a node of this full name saved last.

    Args:
        defaults: each value's name, and what it is until it is saved.

    Attributes:
        respawned: whether this very launch saved them.
    """

    def __init__(self, node_name: str, **defaults: Any) -> None:
        self._path = home() / "state" / f"{node_name.strip('/')}.json"
        self._launch = launch_identity()
        self._values, self.respawned = defaults, False
        try:
            saved = json.loads(self._path.read_bytes())
            if any(type(saved[name]) is not type(value) for name, value in defaults.items()):
                raise ValueError("a value has the wrong type")
            self._values = {name: saved[name] for name in defaults}
            self.respawned = saved.get("launch") == self._launch
        except FileNotFoundError:
            pass
        except (OSError, ValueError, KeyError, TypeError) as error:
            logger.error("%s is unreadable, so nothing is remembered: %r", self._path, error)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def save(self, **values: Any) -> None:
        """Change values. A full or read-only disk costs the memory of them, and nothing else."""
        self._values |= values
        try:
            with atomic_text(self._path, "state") as file:
                json.dump({**self._values, "launch": self._launch}, file, indent=1)
        except OSError as error:
            logger.error("this will be forgotten at a restart: %s", error)


class DeafnessRecovery:
    """Restarts, in place, a node that replaces a killed one and cannot hear its publisher.

    The new process gets the dead one's DDS ports. A publisher may go on writing to the dead one's
    shared-memory queue for that port, and no new subscription changes that. `exec` leaves the ports
    open and so taken, and the node comes back on fresh ones.

    Attributes:
        at_stake: whether this process holds anything that a restart would lose.
    """

    at_stake = False

    def __init__(self, node_name: str) -> None:
        self._marker = home() / "state" / f"{node_name.strip('/')}.running"
        self._restarts = int(os.environ.get(_RESTARTS, 0))
        self._after_kill = False
        with suppress(OSError):
            self._after_kill = self._marker.exists()
            self._marker.parent.mkdir(parents=True, exist_ok=True)
            self._marker.touch()

    def check(self, deaf_seconds: float, leave: Callable[[], None]) -> None:
        """`leave` is called before a restart. The publisher may be silent, so those are few."""
        unprovoked = () if self.at_stake else (UNPROVOKED_SECONDS,)
        limits = (DEAF_SECONDS if self._after_kill else unprovoked)[self._restarts :]
        if limits and deaf_seconds > limits[0]:
            logger.warning("a publisher is there, but was never heard: restarting on other ports")
            restarts = self._restarts + 1 if self._after_kill else len(DEAF_SECONDS)
            os.environ[_RESTARTS] = str(restarts)
            leave()
            os.execv(sys.executable, sys.orig_argv)

    def close(self) -> None:
        """Note an orderly end."""
        with suppress(OSError):
            self._marker.unlink()
