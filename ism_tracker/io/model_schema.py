"""Trees of dataclasses and arrays as JSON and plain members of an archive. Reading runs no code."""

import dataclasses
import io
import types
import typing
from functools import cache
from importlib import import_module
from typing import Any

import cv2
import numpy as np

from ism_tracker.types.pictures import Picture

# A field that may hold several classes names its class, which must be one of these.
_KINDS = {
    "DeepCodebook": "features.deep",
    "EdgeCodebook": "features.edges",
    "EntryClassifier": "recognition.classifier",
    "LearnedVoter": "detection.dense_voter",
    "PatchVoter": "baselines.clark2005.voter",
    "SiftClassifier": "baselines.sift_nca.classifier",
}
_JPEG_QUALITY = 92


def pack(value: Any, members: dict[str, bytes]) -> Any:
    """The value as JSON. Arrays, images and bytes are added to `members`, and named there."""

    def member(suffix: str, data: bytes) -> str:
        name = f"{len(members):05}.{suffix}"
        members[name] = data
        return name

    if isinstance(value, bytes):
        return member("bin", value)
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return member("npy", buffer.getvalue())
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return [pack(item, members) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    tree = {"kind": type(value).__name__} if type(value).__name__ in _KINDS else {}
    for field in dataclasses.fields(value):
        item = getattr(value, field.name)
        if isinstance(value, Picture) and field.name == "image":
            jpeg = cv2.imencode(".jpg", item, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
            tree[field.name] = member("jpg", jpeg.tobytes())
        else:
            tree[field.name] = pack(item, members)
    return tree


def unpack(kind: Any, tree: Any, members: dict[str, bytes]) -> Any:
    """The inverse of `pack`, for a value whose annotation is `kind`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if tree is None or kind in (bool, int, float, str):
        return tree
    if origin in (types.UnionType, typing.Union):
        return unpack(arguments[0], tree, members)
    if isinstance(tree, list):
        return origin(unpack(arguments[0], item, members) for item in tree)
    if isinstance(tree, str):
        data = members[tree]
        if tree.endswith(".jpg"):
            return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
        return data if kind is bytes else np.load(io.BytesIO(data), allow_pickle=False)
    if "kind" in tree:
        kind = getattr(import_module(f"ism_tracker.{_KINDS[tree['kind']]}"), tree["kind"])
    return kind(**{name: unpack(own, tree[name], members) for name, own in _fields(kind).items()})


@cache
def _fields(kind: Any) -> dict[str, Any]:
    annotations = typing.get_type_hints(kind)
    return {field.name: annotations[field.name] for field in dataclasses.fields(kind)}
