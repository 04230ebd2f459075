"""Teaching a model from files or pictures."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeAlias

from tqdm import tqdm

from ism_tracker.api.front_ends import FRONT_ENDS, RECOGNIZERS, deep_installed
from ism_tracker.api.model import Model
from ism_tracker.api.reporting import GOOD_ACCURACY, held_out_scores, report_on
from ism_tracker.io.datasets import Dataset, read_dataset
from ism_tracker.io.folders import PathLike
from ism_tracker.io.frames import open_frames
from ism_tracker.io.model_file import Packed
from ism_tracker.io.stock import stock_photos
from ism_tracker.parallel import OneBlasThread
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.dataset import MAX_EXAMPLES, TrainingSet, prepare
from ism_tracker.training.detector import TrainingResult, train_detector
from ism_tracker.training.incremental import (
    backgrounds_worth_keeping,
    cleared,
    hard_negatives,
    revised,
)
from ism_tracker.types.errors import InputError, WeightsError
from ism_tracker.types.pictures import Picture

logger = logging.getLogger(__name__)

Source: TypeAlias = PathLike | Iterable[PathLike] | Iterable[Picture]

_MIN_PICTURES = 200


@OneBlasThread()
def teach(
    data: Source | Dataset = (),
    *,
    labels: Iterable[str] = (),
    backgrounds: Source | None = None,
    base: Model | None = None,
    progress: bool = False,
    **settings: Any,
) -> Model:
    """Teach a model. The same input gives the same model.

    Args:
        data: a labelled folder or file, several of them, or `Picture`s.
        labels: of files, keeps only these, or names the objects where the data names none.
        backgrounds: images or a video in which none of the objects appear.
        base: a model to teach further. Its settings and examples carry over.
        progress: show a bar on a terminal.
        settings: those of `TeachingSettings`.
    """
    chosen = (base.settings if base else TeachingSettings()).changed(settings)
    first = "edges" if chosen.features == "auto" else chosen.features
    with closing(
        tqdm(total=1, disable=None if progress else True, leave=False, bar_format=_BAR)
    ) as bar:
        pictures = _pictures(data, labels, backgrounds, bar)
        training_set = prepare(pictures, FRONT_ENDS[first].example_size)
        earlier = base.training_set() if base else TrainingSet()
        training_set = revised(earlier, training_set) if base else training_set
        if not training_set.examples:
            raise InputError(
                "; ".join(["there are no boxes to learn from", *training_set.skipped[:1]])
            )
        result, reason = _teach_with(first, training_set, chosen, bar), "as asked"
        if chosen.features == "auto":
            result, reason = _choose(result, training_set, chosen, bar)
        bar.set_description_str("Teaching the recogniser")
        augmented = cleared(result.augmented, earlier)
        classifier = RECOGNIZERS[chosen.recognizer](augmented, result.model.voter)
    features = result.model.voter.features
    choice = (
        f"Features: {features}, {reason}. To run it, a robot needs {FRONT_ENDS[features].needs}."
    )
    report = report_on(result, choice, training_set.skipped, deep_installed())
    kept = hard_negatives(result)
    kept = replace(kept, scenes=[*kept.scenes, *backgrounds_worth_keeping(augmented)])
    return Model(result.model, chosen, report, Packed.of(kept), Packed.of(classifier))


_BAR = "{desc} {bar} {percentage:3.0f}% {elapsed}"


def _teach_with(
    features: str, training_set: TrainingSet, settings: TeachingSettings, bar: Any
) -> TrainingResult:
    def show(doing: str, fraction: float) -> None:
        bar.n = fraction
        bar.set_description_str(f"{doing} ({features})")

    show("Building the codebook", 0)
    return train_detector(
        training_set,
        lambda augmented: FRONT_ENDS[features].train(augmented, settings, show),
        stock_photos(),
        settings.mirror,
    )


def _choose(
    edges: TrainingResult, training_set: TrainingSet, settings: TeachingSettings, bar: Any
) -> tuple[TrainingResult, str]:
    """The faster front end if it is good enough, or else the better one; and why."""
    accuracy = held_out_scores(edges).mean_average_precision
    if accuracy >= GOOD_ACCURACY:
        return edges, "since it is fast and proved accurate"
    if not deep_installed():
        return edges, "since the 'deep' extra is not installed"
    try:
        deep = _teach_with("deep", training_set, settings, bar)
    except WeightsError as error:
        return edges, f"since {error}"
    if held_out_scores(deep).mean_average_precision < accuracy:
        return edges, "since deep did no better"
    if accuracy and edges.augmented.independent:
        return deep, f"since edges reached only AP50 {100 * accuracy:.0f}"
    return deep, "since edges could not be shown to be accurate"


def _pictures(
    data: Source | Dataset, labels: Iterable[str], backgrounds: Source | None, bar: Any
) -> Iterator[Picture]:
    paths = []
    for item in _items(data):
        if isinstance(item, Picture):
            yield item
        elif isinstance(item, Dataset):
            yield from _enough_of(item, bar)
        else:
            paths.append(item)
    if paths:
        yield from _enough_of(read_dataset(paths, labels), bar)
    for item in _items(backgrounds or ()):
        if isinstance(item, Picture):
            yield Picture(item.name, item.image)
        else:
            frames = open_frames(item)
            video = str(item) if frames.is_video else ""
            yield from (Picture(frame.name, frame.image, video=video) for frame in frames)


def _enough_of(dataset: Dataset, bar: Any) -> Iterator[Picture]:
    for note in dataset.notes:
        logger.warning("%s", note)
    # Pictures beyond those that hold the most examples that a model keeps need not be decoded.
    wanted = 2 * MAX_EXAMPLES * len(dataset.labels) * len(dataset) // max(dataset.box_count, 1)
    count = min(max(wanted, _MIN_PICTURES), len(dataset))
    for index, picture in enumerate(dataset.pictures(count)):
        bar.n = index / count
        bar.set_description_str("Reading pictures")
        yield picture


def _items(source: Any) -> Iterable[Any]:
    return [source] if isinstance(source, str | os.PathLike | Picture | Dataset) else source
