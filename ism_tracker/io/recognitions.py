"""Recognitions as JSON, one line for each image."""

import json
from collections.abc import Sequence
from typing import Any

from ism_tracker.recognition.answers import Recognition
from ism_tracker.types.pictures import Frame


def recognition_line(
    frame: Frame, answer: Recognition, objects: Sequence[Recognition] | None, *, timed: bool
) -> str:
    """An image's answer, without a line end. `timed` adds the frame's number and stamp."""
    record: dict[str, Any] = {"image": frame.name, **_verdict(answer)}
    if timed:
        record |= {"frame": frame.number, "stamp": round(frame.stamp, 6)}
    if objects is not None:
        record["objects"] = [
            {"box": [round(edge, 2) for edge in each.box], **_verdict(each)}
            | ({"frames": each.frames} if timed else {})
            for each in objects
        ]
    return json.dumps(record)


def _verdict(answer: Recognition) -> dict[str, Any]:
    return {"label": answer.label, "score": round(answer.score, 6)}
