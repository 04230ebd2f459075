"""`replay`: starts a paused `ros2 bag play` once the nodes listen, and ends after it."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from rosbag2_interfaces.srv import Resume

from ism_tracker.ros.base import BaseNode
from ism_tracker.ros.readiness import POLL_SECONDS, ReadinessGate
from ism_tracker.settings.nodes import StartSettings

logger = logging.getLogger(__name__)

PLAYER_SECONDS = 60.0
"""How long the bag player may take to appear."""
RESUME_SECONDS = 2.0
"""How long it may take to answer before it is asked again."""


class ReplayNode(BaseNode):
    """A fixed delay would lose frames on a slow machine, and waste time on a fast one."""

    def __init__(self, overrides: Mapping[str, Any]) -> None:
        super().__init__("replay", overrides)
        self._resume = self.create_client(Resume, "/rosbag2_player/resume")
        self._gate = ReadinessGate(self, self.params[StartSettings].wait_for)
        self._started = time.monotonic()
        self._player_seen = False
        self._answer: Any = None
        self._asked = 0.0
        self._timer = self.every(POLL_SECONDS, self._watch)

    def _watch(self) -> None:
        now = time.monotonic()
        if self._resume.service_is_ready():
            self._player_seen = True
            if self._answer is None:
                if self._gate.is_open():
                    logger.info("the nodes are ready: playing")
                    self._ask(now)
            elif not self._answer.done() and now - self._asked > RESUME_SECONDS:
                self._ask(now)
        elif self._player_seen or now - self._started > PLAYER_SECONDS:
            self._timer.cancel()
            self.finish("" if self._answer else "ros2 bag play failed: see its output")

    def _ask(self, now: float) -> None:
        self._answer, self._asked = self._resume.call_async(Resume.Request()), now
