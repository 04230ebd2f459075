"""Teaching a model from files or pictures."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

from tqdm import tqdm

from ism_tracker.api.front_ends import FRONT_ENDS, RECOGNIZERS, choose_features, deep_installed
from ism_tracker.api.model import Model
from ism_tracker.api.reporting import report_on
from ism_tracker.io.datasets import Dataset, read_dataset
from ism_tracker.io.folders import PathLike
from ism_tracker.io.frames import open_frames
from ism_tracker.io.model_file import Packed
from ism_tracker.io.stock import stock_photos
from ism_tracker.parallel import OneBlasThread
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.augmented_set import Progress
from ism_tracker.training.dataset import MAX_EXAMPLES, TrainingSet, digest, prepare
from ism_tracker.training.detector import TrainingResult, train_detector
from ism_tracker.training.incremental import (
    backgrounds_worth_keeping,
    cleared,
    hard_negatives,
    named,
    revised,
    without,
)
from ism_tracker.types.errors import InputError, expect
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
    forget: Iterable[str] = (),
    progress: bool | Progress = False,
    **settings: Any,
) -> Model:
    """Teach a model. The same input gives the same model.

    Args:
        data: a labelled folder or file, several of them, or `Picture`s.
        labels: of files, keeps only these, or names the objects where the data names none.
        backgrounds: images or a video in which none of the objects appear. A picture that `base`
            took examples from is taken out of it instead.
        base: a model to teach further. Its features, settings and examples carry over.
        forget: labels of `base`, or names of its pictures and videos, of which to leave nothing.
        progress: show a bar on a terminal; or a function of what is being done, and its fraction.
        settings: those of `TeachingSettings`.
    """
    expect(base, Model | None, "base must be a Model (see Model.load)")
    chosen = replace(base.settings, features=base.features) if base else TeachingSettings()
    chosen, earlier = chosen.changed(settings), base.training_set() if base else TrainingSet()
    if base and not earlier.examples:
        raise InputError(
            "the model was saved without its pictures, so it cannot be taught further; "
            "use the model that it was made from"
        )
    forget = _texts(forget, "forget")
    if forget and not base:
        raise InputError("there is nothing to forget without a model to teach further (--add-to)")
    features, reason = _features(chosen, base if "features" not in settings else None)
    with _shown(progress) as show:
        forgotten, removed = named(earlier, forget)
        pictures = chain(
            _labelled(data, _texts(labels, "labels"), show),
            _backgrounds(() if backgrounds is None else backgrounds, earlier, removed),
        )
        training_set = prepare(pictures, FRONT_ENDS[features].cropping)
        earlier = without(earlier, forgotten, removed)
        training_set = revised(earlier, training_set) if base else training_set
        if not training_set.examples:
            raise InputError(_why_no_examples(training_set, base is not None))
        result = _teach_with(features, training_set, chosen, show)
        show("Teaching the recogniser", 1)
        augmented = cleared(result.augmented, earlier)
        classifier = RECOGNIZERS[chosen.recognizer](augmented, result.model.voter)
    choice = (
        f"Features: {features}, {reason}. To run it, a robot needs {FRONT_ENDS[features].needs}."
    )
    if (
        base
        and features == base.features
        and type(result.model.voter) is not type(base.shape.voter)
    ):
        choice += f"\nThe model had an older kind of {features} features; it now has the new kind."
    if chosen.mirror and (pairs := sorted(set(augmented.labels) - augmented.mirrored)):
        choice += f"\nNot mirrored, as that would confuse them: {', '.join(pairs)}."
    report = report_on(result, choice, training_set.skipped, deep_installed())
    kept = hard_negatives(result)
    kept = replace(kept, scenes=[*kept.scenes, *backgrounds_worth_keeping(augmented)])
    return Model(result.model, chosen, report, Packed.of(kept), Packed.of(classifier))


def _why_no_examples(training_set: TrainingSet, had_some: bool) -> str:
    if had_some:
        return "that would leave the model with no example; delete its file instead"
    if skipped := training_set.skipped:
        more = f", and {len(skipped) - 1} more were skipped" if len(skipped) > 1 else ""
        return f"there are no boxes to learn from; {skipped[0]}{more}"
    return (
        "there are no boxes to learn from; mark the objects, with --box LEFT,TOP,RIGHT,BOTTOM or "
        "a labelling tool such as labelme, or in Python as each Picture's instances"
    )


@contextmanager
def _shown(progress: bool | Progress) -> Iterator[Progress]:
    form = "{desc} {bar} {percentage:3.0f}% {elapsed}"
    hidden = None if progress and not callable(progress) else True
    with tqdm(total=1, disable=hidden, leave=False, bar_format=form) as bar:

        def show(doing: str, fraction: float) -> None:
            bar.n = fraction
            bar.set_description_str(doing)

        yield progress if callable(progress) else show


def _teach_with(
    features: str, training_set: TrainingSet, settings: TeachingSettings, show: Progress
) -> TrainingResult:
    def progress(doing: str, fraction: float) -> None:
        show(f"{doing} ({features})", fraction)

    progress("Preparing", 0)
    return train_detector(
        training_set,
        lambda augmented: FRONT_ENDS[features].train(augmented, settings, progress),
        stock_photos(),
        settings.mirror,
        FRONT_ENDS[features].marks_suspects,
    )


def _features(settings: TeachingSettings, kept_from: Model | None) -> tuple[str, str]:
    """The front end to teach, and why."""
    if settings.features == "auto":
        return choose_features(settings)
    return settings.features, "as before" if kept_from else "as asked"


def _labelled(data: Source | Dataset, labels: list[str], show: Progress) -> Iterator[Picture]:
    paths = []
    for item in _items(data, "what is taught"):
        if isinstance(item, Picture):
            yield item
        elif isinstance(item, Dataset):
            yield from _enough_of(item, show)
        else:
            paths.append(item)
    if paths:
        yield from _enough_of(read_dataset(paths, labels), show)


def _backgrounds(source: Source, earlier: TrainingSet, removed: set[int]) -> Iterator[Picture]:
    """The pictures, but for those of earlier examples, whose digests are added to `removed`."""
    taught = {example.source for example in earlier.examples}
    for item in _items(source, "backgrounds"):
        pictures: Iterable[Picture]
        if isinstance(item, Picture):
            pictures = [Picture(item.name, item.image)]
        elif isinstance(item, Dataset):
            pictures = (Picture(each.name, each.image) for each in item.pictures())
        else:
            frames = open_frames(item)
            video = str(item) if frames.is_video else ""
            pictures = (Picture(frame.name, frame.image, video=video) for frame in frames)
        for picture in pictures:
            if taught and (pixels := digest(picture)) in taught:
                removed.add(pixels)
                logger.warning("Took %s and its examples out of the model.", picture.name)
            else:
                yield picture


def _enough_of(dataset: Dataset, show: Progress) -> Iterator[Picture]:
    for note in dataset.notes:
        logger.warning("%s", note)
    # Pictures beyond those that hold the most examples that a model keeps need not be decoded.
    wanted = 2 * MAX_EXAMPLES * len(dataset.labels) * len(dataset) // max(dataset.box_count, 1)
    count = min(max(wanted, _MIN_PICTURES), len(dataset))
    if count < len(dataset):
        logger.warning("Reading %d of the %d pictures, which is enough.", count, len(dataset))
    for index, picture in enumerate(dataset.pictures(count)):
        show("Reading pictures", index / count)
        yield picture


def _items(source: Any, what: str) -> Iterator[Any]:
    kinds = str | os.PathLike | Picture | Dataset
    several = isinstance(source, Iterable) and not isinstance(source, kinds)
    for item in source if several else [source]:
        expect(item, kinds, f"{what} must be paths or Pictures")
        yield item


def _texts(given: Any, what: str) -> list[str]:
    """One text stands for a list of one."""
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for text in texts:
        expect(text, str, f"{what} must be text")
    return texts
