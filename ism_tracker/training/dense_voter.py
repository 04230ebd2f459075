"""Training the `edges` voter: its votes, and then its verifier on what the votes propose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ism_tracker.detection.box_regression import apply_deltas
from ism_tracker.detection.dense_voter import (
    Candidates,
    DenseVoter,
    Proposer,
    Search,
    to_hypotheses,
)
from ism_tracker.detection.feature_pyramid import FeaturePyramid
from ism_tracker.detection.hypotheses import Hypotheses
from ism_tracker.detection.verification import Verifier
from ism_tracker.parallel import in_order, on_all_cores
from ism_tracker.training.augmented_set import (
    FOLDS,
    NEVER_HELD_OUT,
    AugmentedSet,
    Progress,
    TrainedVoter,
    with_insides,
)
from ism_tracker.training.calibration import calibrate_with_photos
from ism_tracker.training.edge_codebook import train_edge_codebook
from ism_tracker.training.other_places import (
    compose_scenes,
    default_min_size,
    with_backgrounds_searched_from,
    with_composed_scenes,
    with_everyday_photos,
)
from ism_tracker.training.samples import COMPOSED, ComponentSamples, draw_samples
from ism_tracker.training.verifier import VERIFIER, LabelledBoxes, train_verifiers
from ism_tracker.training.votes import train_box_regressors, train_votes
from ism_tracker.types.arrays import Array
from ism_tracker.types.pictures import Picture


@dataclass(frozen=True)
class Mining:
    """The candidates that the verifier is trained on.

    Set by hand. `benchmarks.detection_ablation` switches off the mined positives.
    """

    positive_iou: float = 0.7
    negative_iou: float = 0.35
    mined_positives: int = 600
    candidates: int = 4000
    """For ten examples; up to twice as many with more."""
    candidate_floor: float = -1.2
    insisting_rounds: int = 2
    insisted: int = 3
    """A background's false positives, above the next, that are repeated with jittered boxes."""
    insisted_floor: float = -0.6
    repeats: int = 10
    jitter: float = 0.08
    label_growth: float = 0.4
    """The number of verified peaks grows with this power of the number of labels."""
    prior: tuple[float, float] = (-0.55, 5.0)
    """The calibration's threshold and slope, before any validation."""


MINING = Mining()
SEARCH = Search(peaks_in_a_frame=32, floor=-1.1, vote_weight=0.7)
"""For one label. Chosen on the validation pictures of five robot sets, horses and raccoons."""
_MAX_SOLVERS = 3
"""Each holds some 200 MB."""


def train_dense_voter(
    augmented: AugmentedSet, everyday: Sequence[Picture], only_these: bool, progress: Progress
) -> TrainedVoter:
    """Teach a `DenseVoter`, and try it on what each fold held out.

    `everyday` are photos of other places. With `only_these` it is for the very objects shown.
    """
    given, min_size = len(augmented.scenes), default_min_size(augmented)
    augmented = with_backgrounds_searched_from(augmented, min_size)
    augmented = with_everyday_photos(augmented, everyday, only_these)
    real = len(augmented.scenes)
    composed, folds = compose_scenes(augmented)
    augmented = with_composed_scenes(with_insides(augmented), composed, folds)
    codebook = train_edge_codebook(augmented, only_these)
    progress("Matching the codebook", 0.15)
    pyramids = on_all_cores(
        lambda scene: FeaturePyramid.of(scene.picture.image, scene.min_size, codebook),
        augmented.scenes,
    )
    samples, components = [], []
    progress("Learning votes", 0.3)
    for each, own in in_order(
        partial(train_votes, augmented, pyramids),
        draw_samples(augmented, composed, folds, codebook, only_these),
        _MAX_SOLVERS,
    ):
        progress("Learning votes", 0.3 + 0.4 * (each.label + 1) / len(augmented.labels))
        samples.append(each)
        components.append(own)
    regressors = train_box_regressors(augmented, samples)
    proposers = [
        Proposer(tuple(own), regressor)
        for *own, regressor in zip(*components, regressors, strict=True)
    ]
    progress("Learning from mistakes", 0.7)
    verified = SEARCH.peaks_in_a_frame * len(augmented.labels) ** MINING.label_growth
    search = replace(SEARCH, peaks_in_a_frame=round(verified))
    # Each scene is searched by votes that have not seen it, so the verifier meets real mistakes.
    share = MINING.candidates * augmented.effort / sum(scene.area for scene in augmented.scenes)

    def mine(index: int) -> Candidates | None:
        scene, proposer = augmented.scenes[index], proposers[augmented.scene_folds[index]]
        objects = sum(not each.ignored for each in scene.picture.instances)
        limit = min(max(round(share * scene.area), 12), 80) + 2 * min(objects, 30)
        if index < augmented.own_scenes and scene.picture.is_background:
            limit = max(limit, search.usual_peaks(scene.area))
        peaks = pyramids[index].peaks(proposer.table, MINING.candidate_floor, limit, limit)
        return proposer.candidates(pyramids[index], peaks) if len(peaks) else None

    candidates = on_all_cores(mine, range(len(pyramids)))
    rows = [*_drawn(augmented, samples), _mined(augmented, candidates)]
    verifiers = train_verifiers(_joined(rows))
    for _ in range(MINING.insisting_rounds):
        voter = DenseVoter(codebook, proposers[NEVER_HELD_OUT], verifiers[NEVER_HELD_OUT], search)
        still_found = [
            row
            for index in augmented.newest_backgrounds
            for row in _insisted_on(pyramids[index], voter, augmented, index)
        ]
        if not still_found:
            break
        rows += still_found
        verifiers = train_verifiers(_joined(rows))
    progress("Checking on held-out pictures", 0.9)
    validations: list[Hypotheses | None] = [None] * len(pyramids)
    validations[:real] = [
        Hypotheses.none()
        if found is None
        else to_hypotheses(
            pyramid, proposers[fold].components, found, search.margins(verifiers[fold], found)
        )
        for pyramid, found, fold in zip(
            pyramids[:real], candidates, augmented.scene_folds, strict=False
        )
    ]
    voter = DenseVoter(codebook, proposers[NEVER_HELD_OUT], verifiers[NEVER_HELD_OUT], search)
    margins = _example_margins(augmented, samples, verifiers)
    trained = TrainedVoter(voter, validations, margins, MINING.prior)
    calibration = calibrate_with_photos(augmented, trained, set(augmented.scenes[given:real]))
    return TrainedVoter(
        voter,
        validations[:given],
        margins,
        MINING.prior,
        calibration,
        codebook.mask_views,
        min_size,
    )


def _joined(rows: Sequence[LabelledBoxes]) -> LabelledBoxes:
    columns = zip(*(vars(each).values() for each in rows), strict=True)
    return LabelledBoxes(*map(np.concatenate, columns))


def _drawn(augmented: AugmentedSet, samples: Sequence[ComponentSamples]) -> Iterator[LabelledBoxes]:
    for each in samples:
        signs = np.where(np.arange(len(augmented.labels)) == each.label, 1, -1)
        trust = np.where(each.examples == COMPOSED, VERIFIER.composed_trust, 1)
        yield LabelledBoxes(each.descriptions, np.tile(signs, (len(trust), 1)), each.folds, trust)
        # In another colour it may well be another label's object.
        signs = np.tile(-np.maximum(signs, 0), (len(each.copies), 1))
        yield LabelledBoxes(each.copies, signs, each.copy_folds, np.ones(len(signs)))


def _mined(augmented: AugmentedSet, candidates: Sequence[Candidates | None]) -> LabelledBoxes:
    rows = []
    for index, (scene, found) in enumerate(zip(augmented.scenes, candidates, strict=True)):
        if found is not None:
            certain, possible = augmented.overlaps(scene, found.boxes)
            signs = (certain > MINING.positive_iou).astype(int) - (possible < MINING.negative_iou)
            shown = index < augmented.own_scenes and scene.picture.is_background
            folds = np.full(len(signs), augmented.scene_folds[index])
            trust = np.full(len(signs), VERIFIER.background_trust if shown else 1)
            rows.append(LabelledBoxes(found.descriptions, signs, folds, trust))
    boxes = _joined(rows)
    hits = np.random.default_rng(0).permutation(np.flatnonzero((boxes.signs > 0).any(axis=1)))
    boxes.signs[hits[MINING.mined_positives :]] = 0
    return boxes


def _insisted_on(
    pyramid: FeaturePyramid, voter: DenseVoter, augmented: AugmentedSet, scene: int
) -> Iterator[LabelledBoxes]:
    """Jittered repeats of what the voter still takes for an object in a user's background, if any.

    One view of a lookalike would be outweighed by the hundreds of the object. The verifier must
    also undo its votes, which count in the score.
    """
    proposer, search = voter.proposer, voter.search
    limit = 2 * search.usual_peaks(augmented.scenes[scene].area)
    peaks = pyramid.peaks(proposer.table, search.floor, limit, limit)
    if not len(peaks):
        return
    margins = search.margins(voter.verifier, proposer.candidates(pyramid, peaks)).max(axis=1)
    worst = np.argsort(-margins)[: MINING.insisted]
    peaks = peaks[worst[margins[worst] > MINING.insisted_floor].repeat(MINING.repeats)]
    if len(peaks):
        deltas = np.random.default_rng(scene).normal(0, MINING.jitter, peaks.boxes.shape)
        deltas[:: MINING.repeats] = 0
        peaks = replace(peaks, boxes=apply_deltas(peaks.boxes, deltas))
        votes = search.vote_weight * np.maximum(peaks.heights, 0)
        yield LabelledBoxes(
            proposer.candidates(pyramid, peaks).descriptions,
            np.tile(-1 - votes[:, None], len(augmented.labels)),
            np.full(len(peaks), augmented.scene_folds[scene]),
            np.full(len(peaks), VERIFIER.background_trust),
        )


def _example_margins(
    augmented: AugmentedSet, samples: Sequence[ComponentSamples], verifiers: Sequence[Verifier]
) -> Array:
    """(examples, labels) for each example's best view, by the verifier that has not seen it."""
    margins = np.full((len(augmented.examples), len(augmented.labels)), np.nan)
    for each in samples:
        for fold in range(FOLDS):
            held_out = (each.folds == fold) & (each.examples != COMPOSED)
            found = verifiers[fold].margins(each.descriptions[held_out])
            np.fmax.at(margins, each.examples[held_out], found)
    return margins
