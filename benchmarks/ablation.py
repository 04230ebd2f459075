"""What each part of the tracker and the follower earns on real footage, by switching it off.

python -m benchmarks.ablation tracker     the four MOTChallenge sequences
python -m benchmarks.ablation follower    the six single-object videos, and the untuned people
"""

import argparse
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import following
from benchmarks.common import data_folder, print_table
from benchmarks.tracking_runs import SEQUENCES, Ours, Trial, run_trials, summary
from ism_tracker.following import colour, correlation, dcf, long_term, scale
from ism_tracker.tracking import appearance, association, imm, lifecycle, measurements, target

Change = tuple[Any, dict[str, Any]] | None
"""A module, and other values for its parameters."""

TRACKER: dict[str, Change] = {
    "nothing": None,
    "the IMM's manoeuvring mode": (
        imm,
        {"first_modes": np.array([[[1.0]], [[1e-9]]]), "mode_seconds": 1e9},
    ),
    "adaptive measurement noise": (imm, {"jitter_rate": 0}),
    "distrust of slipping flow": (target, {"half_trust": math.inf}),
    "centring of appearance models": (appearance, {"centring": 0}),
    "each object's own usual distance": (appearance, {"usual_trust": 0}),
    "frozen appearance under occlusion": (measurements, {"freeze": 0}),
    "swerves, without an image": (association, {"swerve_odds": 0}),
    "the check for nested boxes": (lifecycle, {"nested": 2}),
    "more noise in overlapped boxes": (lifecycle, {"overlap_inflation": 0}),
    "leaving the image": (lifecycle, {"leaving_speed": math.inf}),
    "the gallery": (lifecycle, {"gallery_doubt": 100}),
    "re-identification": (lifecycle, {"recovery_odds": -100}),
}
FOLLOWER: dict[str, Change] = {
    "nothing": None,
    "the colour prior": (correlation, {"colour_weight": 0}),
    "the prior on place": (correlation, {"nearness_weight": 0}),
    "momentum": (correlation, {"momentum": 0}),
    "the angle filter": (correlation, {"upright": math.inf}),
    "edges fitted to colour": (colour, {"outline_rate": 0}),
    "the DCF's colour penalty": (dcf, {"own_colour": 1, "foreign_colour": 0}),
    "the DCF's anchor": (dcf, {"anchor": 0}),
    "the scale filter's anchor": (scale, {"anchor": 0}),
    "the sweep": (long_term, {"search_credit": -math.inf}),
}


def applied(change: Change) -> AbstractContextManager[Any]:
    return patch.multiple(change[0].PARAMS, **change[1]) if change else nullcontext()


def tracker_rows() -> Iterator[list[object]]:
    trials = [Trial(lambda _: Ours()), Trial(lambda _: Ours(), 4), Trial(lambda _: Ours(False))]
    for name, change in TRACKER.items():
        with applied(change):
            outcomes = [run_trials(data_folder() / "mot" / each, trials) for each in SEQUENCES]
        every, fourth, blind = (summary(each).scores for each in zip(*outcomes, strict=True))
        figures = every.hota, every.idf1, fourth.hota, blind.hota
        yield [name, every.switches, *(f"{each:.1f}" for each in figures)]


def follower_rows() -> Iterator[list[object]]:
    sets = list(following.videos()), list(following.people())
    for name, change in FOLLOWER.items():
        with applied(change):
            means = [
                np.mean([following.measure(following.ours, clip) for clip in clips], axis=0)
                for clips in sets
            ]
        yield [name, *(f"{area:.3f} ({wrong:.1%} wrong)" for area, _, wrong, _ in means)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["tracker", "follower"])
    if parser.parse_args().part == "tracker":
        header = ["ID switches", "HOTA", "IDF1", "HOTA, every 4th frame", "HOTA, boxes only"]
        print_table(["Switched off", *header], tracker_rows())
    else:
        print_table(["Switched off", "Six videos", "18 people"], follower_rows())
