"""Settings that only the ROS nodes have."""

from dataclasses import dataclass

from ism_tracker.settings.declaration import Settings, setting

DEMO_MODEL = "builtin:demo"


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
        "QoS of the subscriptions; auto is reliable unless a publisher is best-effort.",
        choices=("auto", "reliable", "best_effort"),
    )
    threads: int = setting(1, "Most threads that work on a frame.", (1, 256))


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
class SynchronizerSettings(Settings):
    """How the tracker node joins its topics."""

    max_wait: float = setting(
        0.3,
        "Seconds for which a frame waits for its detections, and they for their image and "
        "evidence, before the tracker goes on without them.",
        (0, 60),
    )


@dataclass(frozen=True)
class ViewerSettings(Settings):
    """What the viewer draws."""

    show_hidden: bool = setting(True, "Draw the tracks that are remembered but no longer reported.")
    show_evidence: bool = setting(False, "Draw the parts that voted for each detection.")
    show_masks: bool = setting(False, "Tint the detector's masks.")


@dataclass(frozen=True)
class TargetSettings(Settings):
    """What the follower node looks for unasked."""

    label: str = setting("", "The kind of object to follow until `target` says otherwise.")


@dataclass(frozen=True)
class TeacherSettings(Settings):
    """How the teacher node makes a model."""

    seconds: float = setting(8.0, "How long the example is followed to collect views.", (0, 600))
    folder: str = setting(
        "", "Where each new model gets a file of its own; empty means ism_tracker in the ROS home."
    )
    extend: bool = setting(True, "Keep what the detector's present model knows.")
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
