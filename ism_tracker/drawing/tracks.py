"""Tracks, with their IDs and the trails that they leave."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from ism_tracker.drawing import marks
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
