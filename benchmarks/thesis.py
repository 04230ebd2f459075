"""Clark's tables 5.1, 7.1 and 7.2 beside ours, and then what the thesis left untried.

With the argument `speed` it prints only the timings.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from benchmarks.common import data_folder, print_table, seconds
from benchmarks.streets import TAUGHT, caltech_cars
from ism_tracker import Detection, Detector, Model, teach
from ism_tracker.baselines.clark2005.codebook import MATCH, OBJECT_SIZE
from ism_tracker.baselines.clark2005.voter import PatchProbe, PatchVoter
from ism_tracker.evaluation.uiuc import rank_uiuc
from ism_tracker.inspection.entries import entropies, measure_usage
from ism_tracker.io.images import read_image
from ism_tracker.io.uiuc import read_uiuc
from ism_tracker.types.arrays import Array, Image

BASELINE: dict[str, Any] = {
    "vote_weights": "thesis",
    "mean_shift": False,
    "description_length": False,
    "largest_gap": True,
    "scales": False,
}
"""How the thesis's baseline differs from the defaults of `patches`."""
UIUC_CAR_LENGTH = 84
"""Pixels, within its 100 px window. Chosen on the training crops."""
CORNERS = {"Harris": "harris", "CSS": "css", "Joint": "joint"}
_SCORES = ("Recall", "Precision", "F-measure", "Number known")
_CROWDED = 5

Results = list[tuple[Array, list[Detection]]]


@cache
def taught(corners: str = "harris") -> Model:
    """The thesis's baseline."""
    cars = caltech_cars(data_folder())[:TAUGHT]
    return teach(cars, features="patches", corners=corners, **BASELINE)


def voter_of(model: Model) -> PatchVoter:
    assert isinstance(model.shape.voter, PatchVoter)
    return model.shape.voter


def altered(model: Model, **fields: Any) -> Model:
    """With other fields in its voter. The calibration goes stale, so this is for ranks only."""
    return replace(model, shape=replace(model.shape, voter=replace(voter_of(model), **fields)))


def switched(model: Model, **switches: Any) -> Model:
    """With other switches, but the very same codebook and vectors."""
    return altered(model, settings=model.settings.changed(switches))


def top_ten(model: Model, car_length: float) -> Detector:
    """A detector that scales cars of this length in pixels to those that it was taught."""
    size = car_length * OBJECT_SIZE / voter_of(model).extents[0, 0]
    return Detector(model, min_size=size, weak_score=0.0, max_detections=10)


@cache
def uiuc() -> list[tuple[Image, Array]]:
    files = read_uiuc(data_folder() / "uiuc_cars", multi_scale=False)
    return [(read_image(file), windows) for file, windows in files]


@cache
def results_of(model: Model) -> Results:
    detector = top_ten(model, UIUC_CAR_LENGTH)
    return [(windows, detector.detect(image, weak=True)) for image, windows in uiuc()]


def scores(results: Results) -> list[float]:
    """Recall, precision and F-measure as decided, and all three when told the number of cars."""
    decided = rank_uiuc(results, multi_scale=False)
    told = rank_uiuc([(cars, found[: len(cars)]) for cars, found in results], multi_scale=False)
    return [decided.recall, decided.precision, decided.f1, sum(told.correct) / told.objects]


def without_crowded(results: Results) -> Results:
    """Without the images that have five or more false detections."""

    def false(result: tuple[Array, list[Detection]]) -> int:
        ranking = rank_uiuc([result], multi_scale=False)
        return int(np.sum(np.array(ranking.confident) > np.array(ranking.correct)))

    return [result for result in results if false(result) < _CROWDED]


def beside(name: str, results: Results, *theirs: float) -> list[str]:
    printed = [f" ({each:.3f})" for each in theirs] + [""] * (len(_SCORES) - len(theirs))
    return [name, *(f"{our:.3f}{own}" for our, own in zip(scores(results), printed, strict=True))]


def table_5_1() -> Iterator[list[str]]:
    yield beside("Harris", results_of(taught()), 0.840, 0.935, 0.885, 0.895)
    unstarved, shifted = switched(taught(), starving=False), switched(taught(), mean_shift=True)
    yield beside("No hypothesis starving", results_of(unstarved), 0.915, 0.859, 0.886, 0.955)
    yield beside("Mean-shift search", results_of(shifted), 0.920, 0.934, 0.927, 0.960)


def shared_entries(first: PatchVoter, second: PatchVoter) -> int:
    """How many of the first codebook's entries are like one of the second's."""
    return int(((first.codebook.entries @ second.codebook.entries.T).max(axis=1) > MATCH).sum())


def table_7_1() -> Iterator[list[str]]:
    voters = [voter_of(taught(kind)) for kind in CORNERS.values()]

    def row(name: str, ours: list[Any], theirs: tuple[float, ...]) -> list[str]:
        return [name, *(f"{a} ({b})" if b else "" for a, b in zip(ours, theirs, strict=True))]

    yield row("Patches extracted", [v.codebook.members.sum() for v in voters], (3618, 2549, 5497))
    yield row("Codebook entries", [v.entry_count for v in voters], (1210, 1149, 1919))
    yield row("Codebook vectors", [len(v.vectors) for v in voters], (23001, 13715, 42506))
    bits = [f"{entropies(PatchProbe(v).portraits()).mean():.2f}" for v in voters]
    yield row("Codebook entropy", bits, (6.25, 6.41, 6.69))
    theirs = (0, 646, 1427), (661, 0, 1382), (1181, 1119, 0)
    for name, other, counts in zip(CORNERS, voters, theirs, strict=True):
        yield row(f"Shared with {name}", [shared_entries(v, other) for v in voters], counts)


def table_7_2() -> Iterator[list[str]]:
    yield beside("Harris", results_of(taught()), 0.840, 0.935, 0.885, 0.895)
    yield beside("CSS", results_of(taught("css")), 0.740, 0.599, 0.662, 0.720)
    yield beside("CSS*", without_crowded(results_of(taught("css"))), 0.740, 0.711, 0.725)
    yield beside("Joint", results_of(taught("joint")), 0.815, 0.937, 0.872, 0.945)


def pruned(model: Model, least: float) -> Model:
    """Without the entries that prove less useful than this on the cars that it was not taught."""
    voter = voter_of(model)
    cars = caltech_cars(data_folder())[TAUGHT:]
    useful = measure_usage(PatchProbe(voter), voter.entry_count, cars).usefulness >= least
    kept = useful[voter.entries]
    return altered(
        model, entries=voter.entries[kept], labels=voter.labels[kept], vectors=voter.vectors[kept]
    )


def untried() -> Iterator[list[str]]:
    damped = switched(taught(), mean_shift=True, vote_weights="damped")
    models = {
        "Baseline, equal votes": switched(taught(), vote_weights="equal"),
        "Baseline, damped votes": switched(taught(), vote_weights="damped"),
        "Baseline, boosting": switched(taught(), boosting=True),
        "Baseline, MDL for starving": switched(taught(), starving=False, description_length=True),
        "Baseline, pruned below usefulness 1": pruned(taught(), 1),
        "Mean-shift, damped votes": damped,
        "The same, pruned below usefulness 1": pruned(damped, 1),
        "The same, pruned below usefulness 2": pruned(damped, 2),
    }
    for name, model in models.items():
        yield beside(name, results_of(model))
    cars = caltech_cars(data_folder())[:TAUGHT]
    yield beside("Defaults: threshold, all scales", results_of(teach(cars, features="patches")))


def timings() -> Iterator[list[str]]:
    cars = caltech_cars(data_folder())[:TAUGHT]
    for name, switches in (("baseline", BASELINE), ("defaults", {})):
        taking = seconds(partial(teach, cars, features="patches", **switches))
        yield [f"Teaching 50 cars, {name}", f"{taking:.1f} s", ""]
    for name, model in (
        ("baseline", taught()),
        ("mean-shift", switched(taught(), mean_shift=True)),
    ):
        detect = top_ten(model, UIUC_CAR_LENGTH).detect
        taking = float(np.mean([seconds(partial(detect, image)) for image, _ in uiuc()]))
        thesis = "30 to 120 s" if name == "baseline" else "3 times that"
        yield [f"A UIUC image, {name}", f"{1e3 * taking:.1f} ms", thesis]


def main() -> None:
    if sys.argv[1:] != ["speed"]:
        print("Ours, with the thesis's figures in brackets.")
        print_table(("Table 5.1", *_SCORES), table_5_1())
        print_table(("Table 7.1", *CORNERS), table_7_1())
        print_table(("Table 7.2", *_SCORES), table_7_2())
        print_table(("Beyond the thesis", *_SCORES), untried())
    print_table(("Time", "Ours", "Thesis"), timings())


if __name__ == "__main__":
    main()
