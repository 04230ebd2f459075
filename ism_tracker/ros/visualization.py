"""What the viewer shows: the annotated image, and RViz markers."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import Point
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3D, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from ism_tracker.drawing import TrackPainter, colour_of, draw_detections
from ism_tracker.ros.messages import (
    SECOND,
    best_guess,
    detection_of,
    evidence_of,
    number_of,
    stamp_of,
    states_of,
    track_of,
)
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import corners
from ism_tracker.types.tracks import Track

MASK_OPACITY = 0.45
SINGLE_BOXES = {"followed": "following", "example_box": "learning"}


class Annotator:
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
        image = messages["image"].pixels.copy()
        if "masks" in messages:
            self._tint(image, messages["masks"].message)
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


METRES_A_PIXEL = 0.001
"""Boxes that have no 3D position are drawn flat at this scale, one metre before the camera."""
BALL, LINE, LETTERS = 0.08, 0.005, 0.06
CUBOID_OPACITY = 0.5
TRAIL_POINTS = 45
LIFETIME = Duration(seconds=2).to_msg()


class MarkerPainter:
    """Makes the markers of one topic's boxes, in a namespace of their own."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._trails: dict[tuple[str, bool], deque[Point]] = {}
        self._count = 0

    def markers(self, message: Detection2DArray | Detection3DArray) -> MarkerArray:
        """A ball or an outline, a caption and a trail for each box. Those that are gone go."""
        earlier, self._trails = self._trails, {}
        draw = _cuboid if isinstance(message, Detection3DArray) else partial(self._draw, earlier)
        markers = [marker for found in message.detections for marker in draw(found)]
        count, self._count = self._count, len(markers)
        markers += [Marker(action=Marker.DELETE) for _ in range(len(markers), count)]
        for number, marker in enumerate(markers):
            marker.header, marker.ns, marker.id = message.header, self._namespace, number
        return MarkerArray(markers=markers)

    def _draw(
        self, trails: dict[tuple[str, bool], deque[Point]], found: Detection2D
    ) -> Iterator[Marker]:
        track = track_of(found)
        colour = _colour(track.id)
        centre = found.results[0].pose.pose.position if found.results else Point()
        placed = centre.z > 0
        if placed:
            ball = Marker(type=Marker.SPHERE, color=colour, lifetime=LIFETIME)
            ball.pose.position = centre
            ball.scale.x = ball.scale.y = ball.scale.z = BALL
            yield ball
        else:
            centre = _flat(found.bbox.center.position.x, found.bbox.center.position.y)
            outline = [_flat(x, y) for x, y in corners(track.box, track.angle)]
            yield _line([*outline, outline[0]], colour)
        above = Point(x=centre.x, y=centre.y - BALL, z=centre.z)
        yield _caption(f"{track.label} {found.id}".strip(), above, colour)
        key = found.id, placed
        trail = self._trails[key] = trails.get(key) or deque(maxlen=TRAIL_POINTS)
        trail.append(centre)
        if len(trail) > 1:
            yield _line(list(trail), colour)


def _cuboid(found: Detection3D) -> Iterator[Marker]:
    """A see-through box and a caption, in a frame whose z points up."""
    box, number = found.bbox, number_of(found.id)
    colour, centre = _colour(number, CUBOID_OPACITY), box.center.position
    yield Marker(type=Marker.CUBE, pose=box.center, scale=box.size, color=colour, lifetime=LIFETIME)
    above = Point(x=centre.x, y=centre.y, z=centre.z + box.size.z / 2 + LETTERS)
    yield _caption(f"{best_guess(found)[0]} {found.id}", above, _colour(number))


def _colour(number: int, opacity: float = 1.0) -> ColorRGBA:
    blue, green, red = colour_of(number)
    return ColorRGBA(r=red / 255, g=green / 255, b=blue / 255, a=opacity)


def _caption(text: str, place: Point, colour: ColorRGBA) -> Marker:
    caption = Marker(type=Marker.TEXT_VIEW_FACING, text=text, color=colour, lifetime=LIFETIME)
    caption.pose.position, caption.scale.z = place, LETTERS
    return caption


def _flat(x: float, y: float) -> Point:
    return Point(x=float(x) * METRES_A_PIXEL, y=float(y) * METRES_A_PIXEL, z=1.0)


def _line(points: list[Point], colour: ColorRGBA) -> Marker:
    line = Marker(type=Marker.LINE_STRIP, points=points, color=colour, lifetime=LIFETIME)
    line.scale.x = LINE
    return line
