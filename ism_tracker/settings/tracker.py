"""Settings of tracking."""

from dataclasses import dataclass

from ism_tracker.settings.declaration import Settings, setting


@dataclass(frozen=True)
class TrackerSettings(Settings):
    """How tracks start, match and end."""

    start_score: float = setting(
        0.5,
        "Lowest score at which a box from another detector may start a track. "
        "Weaker ones only continue tracks.",
        (0, 1),
    )
    sure_score: float = setting(
        0.95,
        "Two detections above this score get an ID; in the first frame, or under 8 frames a "
        "second, one does. 1 turns this off.",
        (0, 1),
    )
    confirm_hits: int = setting(3, "Good detections that a new track needs to get an ID.", (1, 100))
    memory: float = setting(4.0, "Seconds for which a lost track can get its ID back.", (0, 600))
    recall: float = setting(
        600.0,
        "Seconds for which it is still known by its place in the world, or by the embedding of "
        "a deep model. 0 turns this off.",
        (0, 1e7),
    )
    coast: float = setting(
        0.2, "Seconds for which a missed track is still reported, where it is expected.", (0, 60)
    )
    covered_coast: float = setting(
        1.0, "Seconds for which it is still reported while another track covers it.", (0, 60)
    )
    coast_frames: int = setting(
        0,
        "Count frames instead of seconds, as the thesis does: a track is reported for this many "
        "misses and then forgotten, and a new one ends at its first miss. 0 goes by seconds.",
        (0, 1000),
    )
    appearance: str = setting(
        "calibrated",
        "How evidence is compared: as a likelihood ratio, by one of the thesis's two scores, "
        "or not at all.",
        choices=("calibrated", "patch_frequency", "patch_run", "none"),
    )
    assignment: str = setting(
        "optimal",
        "Pair tracks and detections for the best total, or the best pair first as in the thesis.",
        choices=("optimal", "greedy"),
    )
    camera_motion: bool = setting(
        True, "Measure the camera's motion in the images and allow for it."
    )
    object_height: float = setting(
        0.0,
        "True height of the objects in metres, which gives their distance where there is no "
        "depth image; 0 means unknown.",
        (0, 1000),
    )
    on_ground: bool = setting(
        False,
        "The objects stand on a level plane, which gives their distance if nothing else does.",
    )
    ground_z: float = setting(0.0, "That plane's z in the world, in metres.", (-1e4, 1e4))
