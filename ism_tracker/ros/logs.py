"""Sends the package's log to ROS, without flooding it."""

import logging
import time

import rclpy
from rclpy.node import Node

QUIET_SECONDS = 5.0
MAX_COMPLAINTS = 5
"""How many different warnings and errors pass in `QUIET_SECONDS`."""


class RosLog(logging.Handler):
    """Logs through a node. A complaint that every frame repeats is given once in a while."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()
        self._said: dict[str, float] = {}
        package = logging.getLogger("ism_tracker")
        package.setLevel(logging.INFO)
        package.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if not rclpy.ok():
            return
        text = record.getMessage()
        # rclpy ties each line of source to one severity.
        if record.levelno < logging.WARNING:
            self._logger.info(text)
        elif self._is_news(text):
            if record.levelno < logging.ERROR:
                self._logger.warning(text)
            else:
                self._logger.error(text)

    def _is_news(self, text: str) -> bool:
        now = time.monotonic()
        self._said = {said: then for said, then in self._said.items() if now - then < QUIET_SECONDS}
        if text in self._said or len(self._said) >= MAX_COMPLAINTS:
            return False
        self._said[text] = now
        return True
