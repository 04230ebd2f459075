"""Settings of detection."""

from dataclasses import dataclass

from ism_tracker.settings.declaration import Settings, setting


@dataclass(frozen=True)
class DetectorSettings(Settings):
    """What a detector looks for and reports."""

    min_score: float = setting(0.5, "Lowest score of a confident detection.", (0, 1))
    weak_score: float = setting(
        0.1,
        "Lowest score of a weak detection, which may continue a track but not start one.",
        (0, 1),
    )
    min_size: float = setting(
        0.0,
        "Square root of the smallest box area searched for, in pixels; 0 takes the model's. "
        "Halving it makes a frame four times as slow.",
        (0, 10000),
    )
    max_detections: int = setting(1000, "Most detections in one image.", (1, 5000))
    rotation: bool = setting(
        False, "Also find objects turned in the image plane, and give their angle."
    )
    search_period: float = setting(
        0.15,
        "In tracking: most seconds between searches for new objects, while known ones are "
        "followed. 0 searches every frame whole.",
        (0, 60),
    )
    provider: str = setting(
        "CPUExecutionProvider",
        "The onnxruntime execution provider of a deep model, such as CUDAExecutionProvider. "
        "Only the CPU's is tested.",
    )


VIDEO_OPTIONS = ("search_period",)
"""Those that mean nothing to a command that takes each image by itself."""
