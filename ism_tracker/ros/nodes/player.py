"""`player`: publishes the demo scene, a video or a folder of images on `image`."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from ism_tracker.demo.scene import Scene
from ism_tracker.io.frames import open_frames
from ism_tracker.io.outputs import DamagedStreamError
from ism_tracker.ros.base import BaseNode
from ism_tracker.ros.messages import image_message
from ism_tracker.ros.readiness import POLL_SECONDS, ReadinessGate
from ism_tracker.settings.nodes import PlayerSettings, StartSettings
from ism_tracker.types.arrays import Image
from ism_tracker.types.errors import IsmError

logger = logging.getLogger(__name__)


class PlayerNode(BaseNode):
    """A stand-in for a camera: each frame is stamped as it is sent."""

    def __init__(self, overrides: Mapping[str, Any]) -> None:
        super().__init__("player", overrides)
        self._settings = self.params[PlayerSettings]
        self._source = open_frames(self._settings.source) if self._settings.source else Scene()
        self._frames = self._read()
        self._images = self.output(ImageMessage, "image")
        self._gate = ReadinessGate(self, self.params[StartSettings].wait_for)
        self._timer = self.every(POLL_SECONDS, self._wait)

    def _wait(self) -> None:
        if self._gate.is_open():
            self._timer.cancel()
            self._timer = self.every(1 / (self._settings.rate or self._source.rate), self._play)

    def _play(self) -> None:
        try:
            image = next(self._frames)
        except (StopIteration, IsmError) as end:
            self._timer.cancel()
            self.finish(str(end))
            return
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._settings.frame_id)
        self._images.publish(image_message(header, image))

    def _read(self) -> Iterator[Image]:
        while True:
            if isinstance(source := self._source, Scene):
                yield from (source.picture(index).image for index in range(len(source)))
            else:
                try:
                    yield from (frame.image for frame in source)
                except DamagedStreamError as damage:
                    logger.warning("%s", damage)
            if not self._settings.loop:
                return
