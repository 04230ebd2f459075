"""Tracks as JSON Lines."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from ism_tracker.types.pictures import Frame
from ism_tracker.types.tracks import Track


def tracks_line(frame: Frame, tracks: Sequence[Track], remembered: Sequence[Track] = ()) -> str:
    """One frame's tracks, and those of the `remembered` objects that are not among them."""
    line = {"frame": frame.number, "stamp": round(frame.stamp, 6), "tracks": [*map(_track, tracks)]}
    listed = {track.id for track in tracks}
    if others := [each for each in remembered if each.id not in listed]:
        line["remembered"] = [{"id": it.id, "label": it.label, **_place(it)} for it in others]
    return json.dumps(line, ensure_ascii=False)


def _track(track: Track) -> dict[str, Any]:
    fields = {
        "id": track.id,
        "label": track.label,
        "box": _rounded(track.box, 2),
        "score": round(track.score, 4),
        "velocity": _rounded(track.velocity, 2),
        "seen": track.seen,
        "existence": round(track.existence, 4),
    }
    rare = {"angle": round(float(track.angle), 4), "former_id": track.former_id}
    return fields | {name: value for name, value in rare.items() if value} | _place(track)


def _place(track: Track) -> dict[str, Any]:
    vectors = {name: getattr(track, name) for name in ("position", "size", "world_velocity")}
    return {name: _rounded(vector, 4) for name, vector in vectors.items() if vector}


def _rounded(values: Iterable[float], digits: int) -> list[float]:
    return [round(value, digits) + 0.0 for value in values]
