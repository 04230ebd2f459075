"""What each heuristic of `edges` is worth: AP50 on validation pictures with it switched off.

Arguments choose rows by their first word. No test picture is used. The row "nothing" teaches from
the same pictures in reverse order, and so shows the noise.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from benchmarks.common import data_folder, print_table
from benchmarks.still_sets import still_set
from ism_tracker.api.front_ends import FRONT_ENDS
from ism_tracker.detection.feature_pyramid import VOTING
from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.io.datasets import read_dataset
from ism_tracker.io.stock import stock_photos
from ism_tracker.parallel import OneBlasThread
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.augment import FOR_DETECTION
from ism_tracker.training.augmented_set import SYNTHETIC
from ism_tracker.training.dataset import prepare
from ism_tracker.training.dense_voter import MINING, SEARCH
from ism_tracker.training.detector import train_detector
from ism_tracker.training.edge_codebook import CODEBOOK
from ism_tracker.training.other_places import PLACES
from ism_tracker.training.samples import SAMPLES
from ism_tracker.training.votes import VOTES
from ism_tracker.types.pictures import Picture

SETS = ("horses", "raccoon", "apples", "robocup_msl", "buoys", "lmo")
SWITCHES: dict[str, tuple[object, dict[str, Any]]] = {
    "default": (VOTING, {}),
    "nothing": (VOTING, {}),
    "level bonus": (VOTING, {"level_bonus": 0.0}),
    "votes in the score": (SEARCH, {"vote_weight": 0.0}),
    "second regression step": (VOTING, {"second_step": 0.0}),
    "box voting": (VOTING, {"box_voting_iou": 0.999}),
    "hard-negative mining": (VOTES, {"mining_rounds": 0}),
    "mined positives": (MINING, {"mined_positives": 0}),
    "components": (SAMPLES, {"max_components": 1}),
    "drawn clutter": (SYNTHETIC, {"clutter": 0}),
    "insides": (SYNTHETIC, {"insides": 0}),
    "rare colours": (CODEBOOK, {"colour_weights": (1.0, 1.0)}),
    "occlusion and truncation": (FOR_DETECTION, {"occluded": 0.0, "truncated": 0.0}),
    "grey and faint views": (FOR_DETECTION, {"grey": 0.0, "faint": 0.0}),
    "composed scenes": (PLACES, {"scenes": 1}),
    "everyday photos": (PLACES, {"everyday_photos": 0}),
    "palette": (CODEBOOK, {"palette_weights": (0.0, 0.0)}),
}
EXAMPLES, VALIDATED = 10, 25


@cache
def split(name: str) -> tuple[list[Picture], list[Picture]]:
    """The first training pictures that give each label ten boxes, and validation pictures."""
    if not (folder := data_folder() / "robots" / name).is_dir():
        return still_set(name).first(EXAMPLES), still_set(name).train[-2 * VALIDATED :]
    taught, counts = [], Counter[str]()
    for picture in read_dataset(folder / "train").pictures():
        labels = [each.label for each in picture.instances if not each.ignored]
        if any(counts[label] < EXAMPLES for label in labels):
            taught.append(picture)
            counts.update(labels)
    return taught, list(read_dataset(folder / "val").pictures(VALIDATED))


@contextmanager
def switched(parameters: object, values: dict[str, Any]) -> Iterator[None]:
    """Change a frozen set of parameters for every module that has imported it."""
    before = dict(vars(parameters))
    vars(parameters).update(values)
    try:
        yield
    finally:
        vars(parameters).update(before)


@OneBlasThread()
def average_precision(taught: Sequence[Picture], validation: Sequence[Picture]) -> float:
    """AP50 in percent, of the detector alone."""
    edges, scorer = FRONT_ENDS["edges"], DetectionScorer()
    model = train_detector(
        prepare(taught, edges.cropping),
        lambda augmented: edges.train(augmented, TeachingSettings(), lambda *_: None),
        stock_photos(),
        mirror=True,
    ).model
    for picture in validation:
        scorer.add(picture, model.detect(picture.image, DetectorSettings(weak_score=0), weak=True))
    return 100 * scorer.mean_average_precision


def rows(chosen: Sequence[str]) -> Iterator[list[str]]:
    for name, switch in SWITCHES.items():
        if not chosen or name.split()[0] in chosen:
            step = -1 if name == "nothing" else 1
            with switched(*switch):
                scores = [average_precision(a[::step], b) for a, b in map(split, SETS)]
            yield [name, *(f"{score:.1f}" for score in (*scores, np.mean(scores)))]


if __name__ == "__main__":
    print_table(["Switched off", *SETS, "mean"], rows(sys.argv[1:]))
