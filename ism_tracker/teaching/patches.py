"""Teaching the `patches` front end: each entry's vectors (the thesis's section 2.1.3)."""

from dataclasses import replace

import numpy as np

from ism_tracker.cores.workers import in_order
from ism_tracker.detection.hypotheses import Hypotheses
from ism_tracker.detection.patch_voter import PatchVoter
from ism_tracker.detection.suppression import SAME_OBJECT
from ism_tracker.features.patches import OBJECT_SIZE
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.teaching.folds import FOLDS, NEVER_HELD_OUT
from ism_tracker.teaching.lesson import Scene
from ism_tracker.teaching.material import Learned, Material, Progress
from ism_tracker.teaching.patch_codebook import cluster, codebook_of, object_patches
from ism_tracker.vocabulary import boxes as geometry
from ism_tracker.vocabulary.arrays import Array

PRIOR = (-0.1, 6.0)
_GROWTH = {"damped": 0.5, "thesis": 1, "equal": 2}
"""The power of a codebook's size by which scores grow, since a patch then matches more entries."""
_TRIAL_OBJECTS = 10
_SCORED_EXAMPLES = 60
_SEEN_BEFORE = 2.5
"""About how many times higher an example scores with a voter that was taught from it."""


def learn_patches(material: Material, settings: TeachingSettings, progress: Progress) -> Learned:
    """Teach a `PatchVoter`, and try it on what each fold held out."""
    voters = count_votes(material, settings)
    progress("Scoring held-out examples", 0.3)
    scores = _example_scores(material, voters)
    known = material.example_folds == NEVER_HELD_OUT
    scores[known] /= _SEEN_BEFORE
    own = [scores[material.example_labels == each, each] for each in range(len(material.labels))]
    units = np.maximum([np.nanmedian(each) for each in own], 1e-3)
    voters = [replace(voter, units=voter.units * units) for voter in voters]
    trials: list[Hypotheses] = []
    folded = zip(material.scenes, material.scene_folds, strict=True)
    for _, trial in in_order(lambda it: _trial(it[0], voters[it[1]]), folded):
        progress("Checking on held-out pictures", 0.4 + 0.6 * len(trials) / len(material.scenes))
        trials.append(trial)
    margins = np.where(known[:, None], np.nan, 2 * scores / units - 1)
    return Learned(voters[NEVER_HELD_OUT], trials, margins, PRIOR)


def _example_scores(material: Material, voters: list[PatchVoter]) -> Array:
    """(examples, labels) best score on each from its fold's voter. NaN for those not tried."""
    scores = np.full((len(material.examples), len(material.labels)), np.nan)
    for label in range(len(material.labels)):
        members = np.flatnonzero(material.example_labels == label)
        for index in members[:: 1 + len(members) // (_SCORED_EXAMPLES + 1)]:
            example, voter = material.examples[index], voters[material.example_folds[index]]
            box = np.array([example.instance.box])
            found = voter.hypotheses(example.picture.image, geometry.sizes(box)[0], _TRIAL_OBJECTS)
            on_it = geometry.iou(box, found.boxes)[0] > SAME_OBJECT
            scores[index] = 0
            np.maximum.at(scores[index], found.labels[on_it], (found.margins[on_it] + 1) / 2)
    return scores


def _trial(scene: Scene, voter: PatchVoter) -> Hypotheses:
    """Each scale costs far more than with a dense codebook, so none far below the objects'."""
    marked = geometry.stack(each.box for each in scene.picture.instances if not each.ignored)
    size = geometry.sizes(marked).min() if len(marked) else scene.min_size / 0.7
    min_size = max(0.7 * size, scene.min_size) if voter.settings.scales else size
    return voter.hypotheses(scene.picture.image, min_size, _TRIAL_OBJECTS + 2 * len(marked))


def count_votes(material: Material, settings: TeachingSettings) -> list[PatchVoter]:
    """A voter without each fold, and last the one with all. They share a codebook."""
    extents = geometry.extents(geometry.stack(example.origin for example in material.examples))
    aspects = extents[:, 0] / extents[:, 1]
    labels = range(len(material.labels))
    usual = np.array([np.median(aspects[material.example_labels == each]) for each in labels])
    extents = OBJECT_SIZE * usual[:, None] ** (0.5, -0.5)
    found = object_patches(material, extents, settings.corners)
    clusters = cluster(found.patches)
    codebook = codebook_of(found.patches, clusters)
    patches, entries = codebook.match(found.patches).nonzero()
    voters = []
    for fold in range(FOLDS + 1):
        taught = material.example_folds[found.examples] != fold
        # An entry that only held-out patches formed would know them by heart.
        formed = np.bincount(clusters[taught], minlength=len(codebook.centres)) > 0
        used = taught[patches] & formed[entries]
        voters.append(
            PatchVoter(
                codebook,
                entries[used].astype(np.int32),
                material.example_labels[found.examples[patches[used]]].astype(np.int32),
                found.vectors[patches[used]].astype(np.float32),
                extents,
                np.full(len(extents), max(formed.mean(), 1e-3) ** _GROWTH[settings.vote_weights]),
                settings,
            )
        )
    return voters
