"""A report on what is inside a model."""

import itertools
import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from ism_tracker.api.detector import Detector
from ism_tracker.api.front_ends import FRONT_ENDS
from ism_tracker.api.model import Model
from ism_tracker.detection.hypotheses import Probe
from ism_tracker.detection.tiling import size_that_fits
from ism_tracker.inspection import report
from ism_tracker.inspection.entries import SIDE, measure_usage
from ism_tracker.inspection.stability import SHORTEST_LIFE, Stability, StabilityMeter
from ism_tracker.io.outputs import DamagedStreamError
from ism_tracker.io.stock import stock_photos
from ism_tracker.training.dataset import TrainingSet
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import expect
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
    detector, voter, kept = Detector(model, **settings), model.shape.voter, model.training_set()
    make_probe = FRONT_ENDS[model.features].probe
    probe = make_probe and make_probe(voter)
    codebook, faces = _codebook(probe, voter.entry_count, kept)
    if video:
        shown, stability = _watch(detector, frames)
    else:
        shown, stability = list(itertools.islice(frames, MAX_IMAGES + 1)), None
        if len(shown) > MAX_IMAGES:
            logger.warning("The report shows only the first %d images.", MAX_IMAGES)
    images, min_size = [], model.shape.searched_from(detector.settings)
    for frame in shown[:MAX_IMAGES]:
        expect(frame, Frame, "inspect_model takes Frames")
        found = detector.detect(frame.image, weak=True, masks=True)
        size = max(min_size, size_that_fits(frame.image, voter))
        votes = probe and report.vote_figures(probe, frame.image, size, model.labels, found)
        images.append(report.image_section(frame, found, faces) | {"votes": votes})
    return report.render(
        title=title,
        model=model,
        video=video,
        stability=report.stability_section(stability),
        shortest_life=SHORTEST_LIFE,
        images=images,
        starves=probe and probe.starves,
        codebook=codebook,
        examples=report.example_cards(kept.examples),
        negatives=report.negative_cards(kept.scenes),
    )


def _codebook(probe: Probe | None, entries: int, kept: TrainingSet) -> tuple[Any, Array]:
    """The section on the codebook, if it can be measured, and a picture of each entry."""
    if probe is None or not kept.examples:
        return None, np.full((entries, SIDE, SIDE, 3), 255, np.uint8)
    measured = kept.examples[:: 1 + len(kept.examples) // _MEASURED_EXAMPLES]
    pictures = [each.picture for each in measured] + [each.picture for each in kept.scenes]
    usage = measure_usage(probe, entries, pictures + [Picture("", each) for each in stock_photos()])
    portraits = probe.portraits()
    faces = usage.crops[:, 0] if portraits is None else portraits
    return report.codebook_section(probe, usage, faces), faces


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
