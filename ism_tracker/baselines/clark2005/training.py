"""Training the `patches` front end: its codebook and vote vectors (the thesis's section 2.1)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from ism_tracker.baselines.clark2005.codebook import (
    MATCH,
    OBJECT_SIZE,
    SIDE,
    PatchCodebook,
    normalised,
    patches_at,
)
from ism_tracker.baselines.clark2005.corners import find_corners
from ism_tracker.baselines.clark2005.voter import PatchVoter
from ism_tracker.detection.hypotheses import Hypotheses
from ism_tracker.detection.nms import NMS
from ism_tracker.parallel import in_order
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.augmented_set import (
    FOLDS,
    NEVER_HELD_OUT,
    AugmentedSet,
    Progress,
    TrainedVoter,
)
from ism_tracker.training.dataset import Example, TrainingScene, silhouette
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError

MAX_PATCHES = 10000
"""Clustering takes time and memory by the square of this."""
DIMENSIONS = 80
OUTLINE = 2
"""Pixels by which a corner may miss the mask. Those of the outline itself fall on either side."""


@dataclass(frozen=True, eq=False)
class ObjectPatches:
    """(n, SIDE^2) `patches`, their (n, 2) `vectors` to the centre, and their (n,) `examples`."""

    patches: Array
    vectors: Array
    examples: Array


def object_patches(augmented: AugmentedSet, extents: Array, corners: str) -> ObjectPatches:
    """The patches on the examples, each scaled to the length in its label's (labels, 2) extents."""
    random = np.random.default_rng(0)
    found = []
    for label, extent in enumerate(extents):
        mirror = augmented.labels[label] in augmented.mirrored
        room = MAX_PATCHES // len(extents)
        for index in random.permutation(np.flatnonzero(augmented.example_labels == label)):
            views = list(_views(augmented.examples[index], extent, corners, mirror))
            found += [(*view, np.full(len(view[0]), index)) for view in views]
            room -= sum(len(patches) for patches, _ in views)
            if room <= 0:
                break
        if room == MAX_PATCHES // len(extents):
            raise InputError(
                f"the examples of '{augmented.labels[label]}' have no corners; "
                "teach them with --features edges"
            )
    return ObjectPatches(*map(np.concatenate, zip(*found, strict=True)))


def _views(
    example: Example, extent: Array, kind: str, mirror: bool
) -> Iterator[tuple[Array, Array]]:
    grey, box = cv2.cvtColor(example.picture.image, cv2.COLOR_BGR2GRAY), example.instance.box
    zoom = extent.max() / geometry.extents(np.array(box))[extent.argmax()]
    shape = tuple(max(round(side * zoom), 1) for side in grey.shape[::-1])
    centre = geometry.centres(np.array(box)) * shape / grey.shape[::-1]
    figure = (cv2.resize(silhouette(example), shape) > 0.5).astype(np.uint8)
    figure = cv2.dilate(figure, np.ones((2 * OUTLINE + 1,) * 2, np.uint8))
    grey, rim = cv2.resize(grey, shape), SIDE // 2
    corners = find_corners(grey, kind)
    corners = corners[figure[corners[:, 1], corners[:, 0]] > 0]
    patches = patches_at(np.pad(grey, rim, mode="edge"), corners + rim)
    vectors = centre - corners - 0.5
    yield patches, vectors
    if mirror:
        yield patches.reshape(-1, SIDE, SIDE)[..., ::-1].reshape(patches.shape), vectors * (-1, 1)


def cluster(patches: Array) -> Array:
    """(n,) clusters from 0, merged while their mean correlation is at least `MATCH`."""
    if len(patches) < 2:
        return np.zeros(len(patches), int)
    distances = squareform(patches @ patches.T, checks=False)
    np.subtract(1, distances, out=distances)
    tree = linkage(np.maximum(distances, 0, out=distances), "average")
    return fcluster(tree, 1 - MATCH, "distance") - 1


def codebook_of(patches: Array, clusters: Array) -> PatchCodebook:
    """The normalised mean of each cluster."""
    means = np.zeros((clusters.max() + 1, SIDE**2), np.float32)
    np.add.at(means, clusters, patches)
    means = normalised(means)
    basis = np.ascontiguousarray(np.linalg.eigh(means.T @ means)[1][:, -DIMENSIONS:])
    centres = means @ basis
    centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-6
    return PatchCodebook(basis, centres, np.bincount(clusters))


PRIOR = (-0.1, 6.0)
_GROWTH = {"damped": 0.5, "thesis": 1, "equal": 2}
"""The power of a codebook's size by which scores grow, since a patch then matches more entries."""
_VALIDATED_OBJECTS = 10
_SCORED_EXAMPLES = 60
_SEEN_BEFORE = 2.5
"""About how many times higher an example scores with a voter that was taught from it."""


def train_patch_voter(
    augmented: AugmentedSet, settings: TeachingSettings, progress: Progress
) -> TrainedVoter:
    """Teach a `PatchVoter`, and try it on what each fold held out."""
    voters = count_votes(augmented, settings)
    progress("Scoring held-out examples", 0.3)
    scores = _example_scores(augmented, voters)
    known = augmented.example_folds == NEVER_HELD_OUT
    scores[known] /= _SEEN_BEFORE
    own = [scores[augmented.example_labels == each, each] for each in range(len(augmented.labels))]
    units = np.maximum([np.nanmedian(each) for each in own], 1e-3)
    voters = [replace(voter, units=voter.units * units) for voter in voters]
    validations: list[Hypotheses] = []
    folded = zip(augmented.scenes, augmented.scene_folds, strict=True)
    for _, validation in in_order(lambda it: _validate(it[0], voters[it[1]]), folded):
        progress(
            "Checking on held-out pictures", 0.4 + 0.6 * len(validations) / len(augmented.scenes)
        )
        validations.append(validation)
    margins = np.where(known[:, None], np.nan, 2 * scores / units - 1)
    return TrainedVoter(voters[NEVER_HELD_OUT], validations, margins, PRIOR)


def _example_scores(augmented: AugmentedSet, voters: list[PatchVoter]) -> Array:
    """(examples, labels) best score on each from its fold's voter. NaN for those not tried."""
    scores = np.full((len(augmented.examples), len(augmented.labels)), np.nan)
    for label in range(len(augmented.labels)):
        members = np.flatnonzero(augmented.example_labels == label)
        for index in members[:: 1 + len(members) // (_SCORED_EXAMPLES + 1)]:
            example, voter = augmented.examples[index], voters[augmented.example_folds[index]]
            box = np.array([example.instance.box])
            found = voter.hypotheses(
                example.picture.image, geometry.sizes(box)[0], _VALIDATED_OBJECTS
            )
            on_it = geometry.iou(box, found.boxes)[0] > NMS.iou
            scores[index] = 0
            np.maximum.at(scores[index], found.labels[on_it], (found.margins[on_it] + 1) / 2)
    return scores


def _validate(scene: TrainingScene, voter: PatchVoter) -> Hypotheses:
    """Each scale costs far more than with a dense codebook, so none far below the objects'."""
    marked = geometry.stack(each.box for each in scene.picture.instances if not each.ignored)
    size = geometry.sizes(marked).min() if len(marked) else scene.min_size / 0.7
    min_size = max(0.7 * size, scene.min_size) if voter.settings.scales else size
    return voter.hypotheses(scene.picture.image, min_size, _VALIDATED_OBJECTS + 2 * len(marked))


def count_votes(augmented: AugmentedSet, settings: TeachingSettings) -> list[PatchVoter]:
    """A voter without each fold, and last the one with all. They share a codebook."""
    extents = geometry.extents(geometry.stack(example.origin for example in augmented.examples))
    aspects = extents[:, 0] / extents[:, 1]
    labels = range(len(augmented.labels))
    usual = np.array([np.median(aspects[augmented.example_labels == each]) for each in labels])
    extents = OBJECT_SIZE * usual[:, None] ** (0.5, -0.5)
    found = object_patches(augmented, extents, settings.corners)
    clusters = cluster(found.patches)
    codebook = codebook_of(found.patches, clusters)
    patches, entries = codebook.match(found.patches).nonzero()
    voters = []
    for fold in range(FOLDS + 1):
        taught = augmented.example_folds[found.examples] != fold
        # An entry that only held-out patches formed would know them by heart.
        formed = np.bincount(clusters[taught], minlength=len(codebook.centres)) > 0
        used = taught[patches] & formed[entries]
        voters.append(
            PatchVoter(
                codebook,
                entries[used].astype(np.int32),
                augmented.example_labels[found.examples[patches[used]]].astype(np.int32),
                found.vectors[patches[used]].astype(np.float32),
                extents,
                np.full(len(extents), max(formed.mean(), 1e-3) ** _GROWTH[settings.vote_weights]),
                settings,
            )
        )
    return voters
