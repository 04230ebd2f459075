"""A report on what is inside a model."""

import itertools
import logging
from collections.abc import Iterable
from typing import Any

from ism_tracker.api.detector import Detector
from ism_tracker.api.model import Model
from ism_tracker.inspection import input_sections, model_sections
from ism_tracker.inspection.entries import measure_usage, portraits
from ism_tracker.inspection.markup import Markup, page, table, tag
from ism_tracker.inspection.stability import Stability, StabilityMeter
from ism_tracker.io.outputs import DamagedStreamError
from ism_tracker.io.stock import stock_photos
from ism_tracker.types.pictures import Frame, Picture

logger = logging.getLogger(__name__)

MAX_IMAGES = 8
_MEASURED_EXAMPLES = 200


def inspect_model(
    model: Model,
    frames: Iterable[Frame] = (),
    *,
    video: bool = False,
    title: str = "Model",
    **settings: Any,
) -> str:
    """A self-contained HTML page on a model's codebook and examples.

    Args:
        model: of any front end.
        frames: the first few are shown with their votes and evidence.
        video: they are one clip. Show its best frame, and how stable the evidence is.
        title: of the page.
        settings: those of `DetectorSettings`.
    """
    detector, voter, lesson = Detector(model, **settings), model.shape.voter, model.lesson()
    measured = lesson.examples[:: 1 + len(lesson.examples) // _MEASURED_EXAMPLES]
    pictures = [each.picture for each in measured] + [each.picture for each in lesson.scenes]
    usage = measure_usage(voter, pictures + [Picture("", photo) for photo in stock_photos()])
    faces = portraits(voter, usage)
    sections: list[tuple[str, Iterable[Markup]]] = [("Summary", _summary(model))]
    if video:
        shown, stability = _watch(detector, frames)
        sections.append(("Stability", input_sections.stability(stability)))
    else:
        shown = list(itertools.islice(frames, MAX_IMAGES + 1))
        if len(shown) > MAX_IMAGES:
            logger.warning("The report shows only the first %d images.", MAX_IMAGES)
    min_size = model.shape.searched_from(detector.settings)
    for frame in shown[:MAX_IMAGES]:
        found = detector.detect(frame.image, weak=True, masks=True)
        search = input_sections.search(model.shape, frame.image, min_size, found, faces)
        sections.append((frame.name, search))
    sections += [
        ("Statistics", model_sections.statistics(voter, usage, faces)),
        ("Codebook", model_sections.codebook(voter, usage, faces)),
        ("Examples", model_sections.examples(lesson.examples)),
    ]
    return page(title, sections)


def _summary(model: Model) -> list[Markup]:
    facts = (model.features, len(model.labels), "yes" if model.has_masks else "no")
    return [
        table(("Front end", "Labels", "Masks", "Codebook"), [(*facts, f"{model.codebook:08x}")]),
        tag("pre", model.report),
    ]


def _watch(detector: Detector, frames: Iterable[Frame]) -> tuple[list[Frame], Stability | None]:
    """The frame with the most to show, if there is any, and the stability of the whole clip."""
    meter, best, most = StabilityMeter(), [], -1.0
    try:
        for frame in frames:
            found = detector.detect(frame.image, weak=True)
            meter.add(frame, found)
            if (worth := sum(each.score for each in found if each.confident)) > most:
                best, most = [frame], worth
    except DamagedStreamError as error:
        logger.warning("%s", error)
    return best, meter.result()
