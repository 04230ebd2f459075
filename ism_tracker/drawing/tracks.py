"""Tracks, with their IDs and the trails that they leave."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from ism_tracker.drawing import marks
from ism_tracker.geometry.camera import Camera
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Image
from ism_tracker.types.tracks import Track

_TRAIL_SECONDS = 1.5
_TRAIL_POINTS = 200


class TrackPainter:
    """Draws the tracks of one stream, and remembers where they have lately been."""

    def __init__(self) -> None:
        self._trails: dict[int, deque[tuple[float, float, float]]] = {}
        self._stamp = -np.inf

    def draw(self, image: Image, tracks: Sequence[Track], stamp: float) -> None:
        """Draw in place. A track that is not seen at present is dashed."""
        self._remember(tracks, stamp)
        for track in tracks:
            trail = np.array(self._trails[track.id])[:, 1:]
            colour = marks.colour_of(track.id)
            middle = len(trail) // 2
            marks.draw_lines(image, trail[None, : middle + 1], colour, 1)
            marks.draw_lines(image, trail[None, middle:], colour, 2)
        for track in sorted(tracks, key=lambda track: track.seen):
            colour = marks.colour_of(track.id)
            corners = boxes.corners(track.box, track.angle)
            marks.draw_outline(image, corners, colour, dashed=not track.seen)
            caption = f"{track.label if track.seen else 'hidden'} {track.id}"
            marks.draw_caption(image, caption, corners[0], colour)

    def _remember(self, tracks: Sequence[Track], stamp: float) -> None:
        if stamp < self._stamp:
            self._trails.clear()
        self._stamp = stamp
        for track in tracks:
            x, y = boxes.centres(np.array(track.box))
            self._trails.setdefault(track.id, deque(maxlen=_TRAIL_POINTS)).append((stamp, x, y))
        for track_id, trail in list(self._trails.items()):
            while trail and trail[0][0] < stamp - _TRAIL_SECONDS:
                trail.popleft()
            if not trail:
                del self._trails[track_id]


def draw_map(image: Image, objects: Sequence[Track], camera: Camera | None) -> None:
    """Draw the world from above (z is up) in a corner: camera and objects, hollow if unseen."""
    side = min(image.shape[:2]) * 2 // 5
    if not objects or camera is None or camera.pose is None or side < 60:
        return
    eye = camera.pose[:2, 3]
    places = np.array([eye, *(each.position[:2] for each in objects if each.position)])
    # In whole metres, so that the map holds still.
    low, high = np.round(places.min(axis=0)) - 1, np.round(places.max(axis=0)) + 1
    scale = side / (high - low).max() * np.array([1, -1])
    points = (places - (low + high) / 2) * scale + side / 2
    panel = image[-side:, -side:] // 4 + 185
    edges = camera.rays(camera.extent * [[0, 0.5], [1, 0.5]])
    left, right = (
        points[0] + (np.column_stack([edges, (1, 1)]) @ camera.pose[:2, :3].T) * scale * 0.8
    )
    marks.draw_lines(panel, np.array([[left, points[0], right]]), (60, 60, 60), 1)
    for each, (x, y) in zip(objects, points[1:].round().astype(int).tolist(), strict=False):
        cv2.circle(panel, (x, y), 5, marks.colour_of(each.id), -1 if each.seen else 2, cv2.LINE_AA)
        font = cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(panel, str(each.id), (x - 4, y - 9), font, 0.4, (30, 30, 30), 1, cv2.LINE_AA)
    image[-side:, -side:] = panel
