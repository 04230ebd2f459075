"""Draws the messages of one stamp onto its image."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from ism_tracker.drawing import TrackPainter, colour_of, draw_detections
from ism_tracker.ros.messages import SECOND, detection_of, pixels_of, stamp_of, track_of
from ism_tracker.ros.tables import evidence_of, states_of
from ism_tracker.types.arrays import Image
from ism_tracker.types.tracks import Track

MASK_OPACITY = 0.45
SINGLE_BOXES = {"followed": "following", "example_box": "learning"}


class Painter:
    """Remembers the trails from one image to the next.

    Attributes:
        labels: by `class_id`.
    """

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.forget_trails()

    def forget_trails(self) -> None:
        self._tracks = TrackPainter()

    def paint(self, messages: Mapping[str, Any], show_hidden: bool) -> Image:
        """`messages` are by topic. All but `image` may be missing."""
        image = pixels_of(messages["image"]).copy()
        if "masks" in messages:
            self._tint(image, messages["masks"])
        if "evidence" in messages:
            table = evidence_of(messages["evidence"], self.labels)
            draw_detections(image, [found for found in table if found.confident], evidence=True)
        tracks = _tracks(messages, show_hidden)
        self._tracks.draw(image, tracks, stamp_of(messages["image"]) / SECOND)
        for topic, verb in SINGLE_BOXES.items():
            for box in messages[topic].detections if topic in messages else ():
                found = detection_of(box)
                draw_detections(image, [replace(found, label=f"{verb} {found.label}")])
        return image

    def _tint(self, image: Image, masks: Any) -> None:
        kind = np.uint8 if masks.encoding == "mono8" else np.uint16
        classes = np.frombuffer(masks.data, kind).reshape(image.shape[:2])
        colours = image.copy()
        for class_id, label in enumerate(self.labels):
            colours[classes == class_id] = colour_of(label)
        cv2.addWeighted(colours, MASK_OPACITY, image, 1 - MASK_OPACITY, 0, dst=image)


def _tracks(messages: Mapping[str, Any], show_hidden: bool) -> list[Track]:
    table = states_of(messages["track_states"]) if "track_states" in messages else []
    states = {track.id: track for track in table}
    reported = map(track_of, messages["tracks"].detections if "tracks" in messages else ())
    tracks = [replace(track, seen=states.pop(track.id, track).seen) for track in reported]
    return tracks + list(states.values()) if show_hidden else tracks
