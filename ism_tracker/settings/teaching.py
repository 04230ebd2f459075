"""Settings of teaching."""

from dataclasses import dataclass

from ism_tracker.settings.declaration import Settings, setting

BASELINE_OPTIONS = (
    *("recognizer", "corners", "vote_weights", "mean_shift", "starving", "boosting"),
    *("description_length", "largest_gap", "scales"),
)
"""The settings that matter only to the published methods."""


@dataclass(frozen=True)
class TeachingSettings(Settings):
    """What a model is made of."""

    features: str = setting(
        "auto",
        "The front end. auto takes deep if its libraries and weights can be had, and else edges.",
        choices=("auto", "edges", "deep", "patches"),
    )
    mirror: bool = setting(True, "Whether an object's mirror image is the same kind of object.")
    match: str = setting(
        "kind",
        "Find any object of the taught kind, or only the very one that was shown.",
        choices=("kind", "instance"),
    )
    weights: str = setting(
        "", "For deep: a folder with the pretrained networks; empty takes them from Hugging Face."
    )
    seed: int = setting(0, "For deep: picks the composed scenes and the first weights.", (0, 2**31))
    recognizer: str = setting(
        "entries",
        "What recognize uses: the model's own codebook entries, or SIFT words with an NCA metric.",
        choices=("entries", "sift"),
    )
    corners: str = setting(
        "harris",
        "For patches: Harris corners, curvature-scale-space corners, or both.",
        choices=("harris", "css", "joint"),
    )
    vote_weights: str = setting(
        "damped",
        "For patches: thesis shares a match's correlation among its entry's votes; damped also "
        "weakens a patch that matches many entries; equal counts each vote as one.",
        choices=("damped", "thesis", "equal"),
    )
    mean_shift: bool = setting(
        True, "For patches: climb from each binned maximum to the densest votes nearby."
    )
    starving: bool = setting(
        True, "For patches: a patch that voted for one object is taken from weaker hypotheses."
    )
    boosting: bool = setting(
        False, "For patches: raise a score by the share of the object that is outside the frame."
    )
    description_length: bool = setting(
        True, "For patches: drop a hypothesis whose votes or figure the others explain."
    )
    largest_gap: bool = setting(
        False,
        "For patches: accept what lies above the largest gap in the ten best scores, in place of "
        "min_score. It finds something in every image.",
    )
    scales: bool = setting(
        True, "For patches: search all sizes from min_size up; else only that one size."
    )
