"""Teach an object from a few examples, then detect and track it on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from ism_tracker.api.corrections import Correction as Correction
    from ism_tracker.api.corrections import correct as correct
    from ism_tracker.api.detector import Detector as Detector
    from ism_tracker.api.detector import VideoDetector as VideoDetector
    from ism_tracker.api.following import Follower as Follower
    from ism_tracker.api.inspecting import inspect_model as inspect_model
    from ism_tracker.api.model import Model as Model
    from ism_tracker.api.pipeline import Pipeline as Pipeline
    from ism_tracker.api.recognizer import Recognizer as Recognizer
    from ism_tracker.api.teaching import teach as teach
    from ism_tracker.api.tracking import Tracker as Tracker
    from ism_tracker.following.collect import ViewCollector as ViewCollector
    from ism_tracker.geometry.camera import Camera as Camera
    from ism_tracker.recognition.answers import Recognition as Recognition
    from ism_tracker.types.detections import Detection as Detection
    from ism_tracker.types.detections import Evidence as Evidence
    from ism_tracker.types.errors import IsmError as IsmError
    from ism_tracker.types.pictures import Instance as Instance
    from ism_tracker.types.pictures import Picture as Picture
    from ism_tracker.types.tracks import Track as Track

# Names load on first use: a node or `--help` should not wait for libraries that it never calls.
_HOMES = {
    "Camera": "geometry.camera",
    "Correction": "api.corrections",
    "Detection": "types.detections",
    "Detector": "api.detector",
    "Evidence": "types.detections",
    "Follower": "api.following",
    "Instance": "types.pictures",
    "IsmError": "types.errors",
    "Model": "api.model",
    "Picture": "types.pictures",
    "Pipeline": "api.pipeline",
    "Recognition": "recognition.answers",
    "Recognizer": "api.recognizer",
    "Track": "types.tracks",
    "Tracker": "api.tracking",
    "VideoDetector": "api.detector",
    "ViewCollector": "following.collect",
    "correct": "api.corrections",
    "inspect_model": "api.inspecting",
    "teach": "api.teaching",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
