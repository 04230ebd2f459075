"""Settings that only the ROS nodes have."""

from dataclasses import dataclass

from ism_tracker.settings.declaration import Settings, setting
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.settings.web import ServerSettings

DEMO_MODEL = "builtin:demo"
ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
"""Those that ROS itself gives every node."""


@dataclass(frozen=True)
class NodeSettings(Settings):
    """How a node that reads a camera listens, and how much of the CPU it may take."""

    transport: str = setting(
        "auto",
        "Read `image`, or `image/compressed`; auto takes the raw topic if it has a publisher.",
        choices=("auto", "raw", "compressed"),
    )
    reliability: str = setting(
        "auto",
        "QoS of the subscriptions; auto is reliable unless a publisher is best-effort. "
        "live is best-effort for the camera alone.",
        choices=("auto", "live", "reliable", "best_effort"),
    )
    threads: int = setting(1, "Most threads that work on a frame.", (1, 256))
    watchdog: float = setting(
        6.0,
        "Seconds for which the node may hang before it exits, so that its launch starts it again; "
        "0 turns this off, for a debugger.",
        (0, 3600),
    )


@dataclass(frozen=True)
class ModelSettings(Settings):
    """Which model a node uses."""

    model: str = setting(
        "", f"Path of the model file, or {DEMO_MODEL}. Setting it again reads the file again."
    )


@dataclass(frozen=True)
class PoseSettings(Settings):
    """How boxes are placed in space."""

    object_height: float = setting(
        0.0,
        "True height of the objects in metres, which gives their distance where there is no "
        "depth image; 0 means unknown.",
        (0, 1000),
    )


@dataclass(frozen=True)
class WorldSettings(Settings):
    """Where objects are placed in the robot's world."""

    target_frame: str = setting(
        "", "A fixed TF frame, such as odom or map, to place objects in; empty turns this off."
    )


@dataclass(frozen=True)
class SynchronizerSettings(Settings):
    """How the tracker node joins its topics."""

    max_wait: float = setting(
        0.3,
        "Seconds for which a frame waits for its detections, and they for their image, "
        "evidence, depth and pose, before the tracker goes on without them.",
        (0, 60),
    )


@dataclass(frozen=True)
class NumberingSettings(Settings):
    """Which IDs the tracker node gives."""

    first_id: int = setting(
        0,
        "The first track's ID in a new launch; 0 goes on above those that this node gave before.",
        (0, 2_000_000_000),
    )


@dataclass(frozen=True)
class ViewerSettings(Settings):
    """What the viewer draws."""

    show_hidden: bool = setting(True, "Draw the tracks that are remembered but no longer reported.")
    show_evidence: bool = setting(False, "Draw the parts that voted for each detection.")
    show_masks: bool = setting(False, "Tint the detector's masks.")
    annotated_width: int = setting(
        2048, "A wider annotated image is halved until it fits, in pixels.", (64, 65535)
    )
    jpeg_quality: int = setting(70, "Of the compressed annotated image.", (1, 100))


@dataclass(frozen=True)
class TargetSettings(Settings):
    """What the follower node looks for unasked."""

    label: str = setting("", "The kind of object to follow until `target` says otherwise.")


@dataclass(frozen=True)
class TeacherSettings(Settings):
    """How the teacher node makes a model."""

    seconds: float = setting(8.0, "How long the example is followed to collect views.", (0, 600))
    extend: bool = setting(True, "Keep what the detector's present model knows.")


@dataclass(frozen=True)
class HandOverSettings(Settings):
    """Where a node that teaches puts the new model."""

    folder: str = setting(
        "", "Where each new model gets a file of its own; empty means ism_tracker in the ROS home."
    )
    detector: str = setting("detector", "Name of the node that is given the new model.")


@dataclass(frozen=True)
class StartSettings(Settings):
    """When a source of frames begins."""

    wait_for: str = setting(
        "",
        "Names of the nodes that must be listening before the first frame, with spaces between; "
        "empty waits for any one listener.",
    )


@dataclass(frozen=True)
class PlayerSettings(Settings):
    """What the player publishes."""

    source: str = setting("", "A video, a folder of images or a bag; empty plays the demo scene.")
    rate: float = setting(0.0, "Frames a second; 0 takes the source's.", (0, 1000))
    loop: bool = setting(False, "Start again at the end, instead of exiting.")
    frame_id: str = setting("camera", "The frame in the images' header.")


STAGES: dict[str, tuple[type[Settings], ...]] = {
    "detector": (ModelSettings, DetectorSettings, PoseSettings, NodeSettings),
    "tracker": (
        TrackerSettings,
        SynchronizerSettings,
        NumberingSettings,
        WorldSettings,
        NodeSettings,
    ),
    "viewer": (ViewerSettings, NodeSettings),
    "follower": (
        TargetSettings,
        FollowerSettings,
        ModelSettings,
        DetectorSettings,
        PoseSettings,
        WorldSettings,
        NodeSettings,
    ),
    "teacher": (TeacherSettings, HandOverSettings, TeachingSettings, NodeSettings),
    "web": (ServerSettings, HandOverSettings, TeachingSettings, NodeSettings),
}
"""The nodes that answer a camera, with the settings that are their parameters."""
NODES: dict[str, tuple[type[Settings], ...]] = {
    **STAGES,
    "player": (PlayerSettings, StartSettings),
    "replay": (StartSettings,),
}
