"""Detections and recognitions as JSON, one line for each image."""

import dataclasses
import json
import logging
import operator
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ism_tracker.io.datasets.records import bounds, clean_label, is_set, read_points
from ism_tracker.io.folders import PathLike
from ism_tracker.io.text import MAX_BOXES, naming, number, read_lines
from ism_tracker.types.arrays import Array
from ism_tracker.types.detections import Detection, instance_image
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Frame

if TYPE_CHECKING:
    from ism_tracker.recognition.answers import Recognition

logger = logging.getLogger(__name__)


def result_line(frame: Frame, detections: Sequence[Detection], *, timed: bool = False) -> str:
    """One image's results, without a line end. `timed` adds the frame's number and stamp."""
    when = {"frame": frame.number, "stamp": round(frame.stamp, 6)} if timed else {}
    return json.dumps({"image": frame.name, **when, "detections": list(map(_record, detections))})


def _record(detection: Detection) -> dict[str, Any]:
    record = {
        "box": [round(float(edge), 2) for edge in detection.box],
        "score": round(float(detection.score), 6),
        "label": detection.label,
    }
    if detection.angle:
        record["angle"] = round(float(detection.angle), 4)
    if detection.confident is False:
        record["weak"] = True
    return record


def mask_image(frame: Frame, detections: Sequence[Detection]) -> Array:
    """(height, width) uint8: 255 on the first detection's mask, 254 on the next, and so on.

    More than 255 detections give uint16, counted down from 65535.
    """
    height, width = frame.image.shape[:2]
    owners = instance_image(detections, width, height).astype(np.int32)
    kind = np.iinfo(np.uint8 if len(detections) <= 255 else np.uint16)
    return np.where(owners < 0, 0, kind.max - owners).astype(kind.dtype)


class ResultFile:
    """A file of results, whose lines are matched to images by the ends of their paths.

    With `min_score`, that decides which detections are confident, and not the file's marks.
    """

    def __init__(self, path: PathLike, min_score: float | None = None) -> None:
        self._path = path
        self._min_score = min_score
        self._results = read_results(path)
        self._by_name: dict[str, list[str]] = {}
        for name in self._results:
            self._by_name.setdefault(_tail(name)[0], []).append(name)
        self._taken: dict[str, str] = {}
        self._unanswered: list[str] = []
        self.labels = sorted({one.label for found in self._results.values() for one in found})

    def take(self, image: str) -> list[Detection]:
        """The detections in the image with this path."""
        tail = _tail(image)
        names = self._by_name.get(tail[0], [])
        if len(names) > 1:
            names = [name for name in names if all(map(operator.eq, _tail(name), tail))]
            names = sorted(names, key=len)[-1:]
        if not names:
            self._unanswered.append(image)
            return []
        if (other := self._taken.setdefault(names[0], image)) != image:
            raise InputError(f"{self._path}: {names[0]} could be {other} or {image}")
        found = self._results[names[0]]
        if self._min_score is None:
            return found
        return [dataclasses.replace(one, confident=one.score >= self._min_score) for one in found]

    def check_coverage(self) -> None:
        """After the last `take`, say whether images were missing from the file."""
        if not self._taken:
            raise InputError(f"{self._path} names none of the annotated images")
        if self._unanswered:
            logger.warning(
                "Images with no line in %s, whose objects count as missed (%d): %s",
                self._path,
                len(self._unanswered),
                ", ".join(self._unanswered[:3]),
            )


def _tail(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path.strip()).replace("\\", "/").split("/")[::-1]


def read_results(path: PathLike) -> dict[str, list[Detection]]:
    """The detections of each image name in a file of `result_line`s."""
    results: dict[str, list[Detection]] = {}
    for line_number, line in read_lines(path):
        with naming(f"{path}, line {line_number}"):
            try:
                record = json.loads(line)
                name, found = str(record["image"]), record["detections"] or []
                if len(found) > MAX_BOXES:
                    raise InputError(f"over the limit of {MAX_BOXES} boxes in an image")
                detections = list(map(_detection, found))
            except (json.JSONDecodeError, RecursionError):
                raise InputError("each line must be one whole JSON object") from None
            except (KeyError, TypeError):
                raise InputError(
                    'expected {"image": ..., "detections": [{"box", "score", "label"}, ...]}'
                ) from None
            if name in results:
                raise InputError(f"{name} has results on an earlier line too")
            results[name] = detections
    return results


def _detection(record: dict[str, Any]) -> Detection:
    corners = read_points(record["box"], "box")
    if len(corners) != 2 or np.any(corners[0] > corners[1]):
        raise InputError(f"box must be left, top, right, bottom, not {record['box']!r:.60}")
    return Detection(
        bounds(corners),
        number(record["score"], "score"),
        clean_label(record["label"]) or "object",
        confident=not is_set(record.get("weak")),
    )


def recognition_line(
    frame: Frame, answer: "Recognition", objects: "Sequence[Recognition] | None", *, timed: bool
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


def _verdict(answer: "Recognition") -> dict[str, Any]:
    return {"label": answer.label, "score": round(answer.score, 6)}
