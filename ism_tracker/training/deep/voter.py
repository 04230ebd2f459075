"""Training the `deep` voter, in two rounds.

The first leaves out a third of the pictures. Its model is scored on those, points out unmarked
objects, and shows the mistakes that the second round, which goes on from it, learns from.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np
import torch

from ism_tracker.detection.calibration import Calibration
from ism_tracker.detection.deep_voter import DeepVoter
from ism_tracker.detection.hypotheses import Hypotheses
from ism_tracker.detection.shape_model import ShapeModel
from ism_tracker.detection.voting_network import NATIVE_SIZE
from ism_tracker.features.crop_encoder import SEMANTIC, CropEncoder, square_crop
from ism_tracker.parallel import on_all_cores
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.augment import lacks_colour
from ism_tracker.training.augmented_set import NEWEST, AugmentedSet, Progress, TrainedVoter
from ism_tracker.training.composition import IGNORED, ComposedScene, Composer
from ism_tracker.training.cutouts import Cutout, lie_at_any_angle
from ism_tracker.training.dataset import TrainingScene
from ism_tracker.training.deep import verifier as crops
from ism_tracker.training.deep.head import HeadTrainer
from ism_tracker.training.deep.networks import MobileNet
from ism_tracker.training.deep.sam import Sam
from ism_tracker.training.detector import with_suspects
from ism_tracker.training.everyday import nearest_kinds, without_kinds
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, greyed
from ism_tracker.types.pictures import Picture

Item = TypeVar("Item")

_HELD_OUT_FOLD = 0
_SMALLEST_OTHER, _OTHER_SIZE = 16, 70.0
_VALIDATED_SCENES, _MINED_SCENES = 40, 100


@dataclass(frozen=True)
class Budget:
    """How much of each is made for one label with ten examples; `effort` multiplies most.

    Set by hand, to fit half a minute of two cores.
    """

    scenes: int = 400
    steps: int = 340
    first_round: float = 0.35
    """The fraction of the steps, and then of the scenes and crops."""
    first_share: float = 0.55
    views: int = 130
    pasted_views: int = 160
    hard_negatives: int = 110
    """From each of: composed scenes, everyday photos, and the user's pictures."""
    cutouts: int = 30
    plain_views: int = 300
    max_effort: float = 3.0


BUDGET = Budget()


@dataclass(frozen=True)
class Decision:
    """What counts as the object.

    The threshold was chosen for F1 on the validation pictures of six robot sets, and for few
    false detections in the other sets' training pictures. The rest were set by hand.
    """

    threshold: float = 0.08
    """The product of votes and verifier that scores one half, for a kind and for an instance."""
    instance_threshold: float = 0.18
    slope: float = 2.4
    """Log odds for each unit of its logarithm."""
    same_kind: float = 0.27
    """The cosine from which an everyday object is taken to be of a taught kind, or the very one."""
    same_instance: float = 0.7
    instance_colour: float = 8.0
    example_sizes: tuple[float, ...] = (16, 24, 200, 640)
    min_sizes: tuple[float, ...] = (16, NATIVE_SIZE, NATIVE_SIZE, 80)
    """Sizes of the small examples, and the `min_size` that goes with each."""


DECISION = Decision()


@dataclass(frozen=True, eq=False)
class Networks:
    """The backbone's weights, a reader of SAM 2's, which are soon dropped, and the encoder."""

    backbone: Mapping[str, Array]
    sam: Callable[[], Mapping[str, Array]]
    encoder: CropEncoder


def train_deep_voter(
    augmented: AugmentedSet,
    everyday: Sequence[Picture],
    networks: Networks,
    settings: TeachingSettings,
    progress: Progress,
) -> TrainedVoter:
    """`everyday` are photos of other things, with their objects marked."""
    with _torch_prepared(settings.seed):
        return _Training(augmented, everyday, networks, settings, progress).run()


@contextmanager
def _torch_prepared(seed: int) -> Iterator[None]:
    """Seeded, on as many threads as OpenCV may use; the caller's own state is put back."""
    threads = torch.get_num_threads()
    torch.set_num_threads(min(cv2.getNumThreads(), 8))
    try:
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


class _Training:
    def __init__(
        self,
        augmented: AugmentedSet,
        everyday: Sequence[Picture],
        networks: Networks,
        settings: TeachingSettings,
        progress: Progress,
    ) -> None:
        self.augmented, self.encoder, self.progress = augmented, networks.encoder, progress
        self.random, self.instance = (
            np.random.default_rng(settings.seed),
            settings.match == "instance",
        )
        self.labels, self.grey = len(augmented.labels), lacks_colour(augmented.examples)
        self.effort = min(
            max(self.labels**0.4, (len(augmented.examples) / 10) ** 0.25), BUDGET.max_effort
        )
        colour = DECISION.instance_colour if self.instance else 1
        self.verifier = crops.VerifierTrainer(self.encoder, self.labels, self.grey, colour)
        self.head = HeadTrainer(MobileNet(networks.backbone), self.labels)
        self.cutouts = self._cut_out(Sam(networks.sam()))
        self.everyday = self._without_taught_kinds(everyday)
        self.negatives: list[tuple[TrainingScene, Array]] = []

    def run(self) -> TrainedVoter:
        augmented, held = self.augmented, self._held_out()
        own = augmented.scenes[: augmented.own_scenes]
        held_scenes = (augmented.scene_folds == _HELD_OUT_FOLD) & held.any()
        trusted = [
            s for s, out in zip(own, held_scenes, strict=False) if s.picture.complete and not out
        ]
        first = self._round(
            ~held, ~held, trusted, BUDGET.first_share, BUDGET.first_round, (0.15, 0.5)
        )
        self.progress("Checking on held-out pictures", 0.5)
        validations = self._validate(first, held_scenes)
        margins = self._example_margins(first, held)
        calibration = self._calibration()
        model = ShapeModel(augmented.labels, NATIVE_SIZE, first, calibration, (None,) * self.labels)
        own = [scene if scene.picture.complete else with_suspects(scene, model) for scene in own]
        voter = self._round(
            np.ones_like(held),
            held,
            own,
            1 - BUDGET.first_share,
            1 - BUDGET.first_round,
            (0.55, 0.95),
        )
        return TrainedVoter(
            voter,
            validations,
            margins,
            calibration=calibration,
            min_size=self._min_size(),
            scenes=[*own, *augmented.scenes[len(own) :]],
            hard_negatives=self.negatives,
        )

    def _round(
        self,
        used: Array,
        new: Array,
        scenes: Sequence[TrainingScene],
        share: float,
        step_share: float,
        span: tuple[float, float],
    ) -> DeepVoter:
        """Train on the examples that are `used`, of which those that are `new` need catching up."""

        def amount(count: int, effort: float = self.effort) -> int:
            return round(count * share * effort)

        def progress(doing: str, fraction: float) -> None:
            self.progress(doing, float(np.interp(fraction, (0, 1), span)))

        progress("Composing scenes", 0)
        catching_up = 1 if (used == new).all() else 4
        repeats = used * np.where(new, catching_up, 1)
        cutouts = [each for index, each in self.cutouts.items() for _ in range(repeats[index])]
        composer = self._composer(cutouts, scenes)
        seeds = self.random.integers(1 << 62, size=amount(BUDGET.scenes)).tolist()
        composed = on_all_cores(lambda n: composer.compose(np.random.default_rng(n)), seeds)
        self.head.add(composed)
        proposer = self.head.train(
            round(BUDGET.steps * step_share * self.effort),
            self.random,
            lambda done: progress("Learning votes", 0.15 + 0.5 * done),
        )
        progress("Learning to verify", 0.65)
        fresh = new if new.any() else used
        shown = {index: each for index, each in self.cutouts.items() if fresh[index]}
        views = list(crops.example_views(composer, shown, amount(BUDGET.views), self.random))
        # A plain view is added once, by the round to which its example is new.
        self.verifier.add(each for each in views if each.example < 0 or new[each.example])
        if self.instance:
            self.verifier.add(
                crops.recoloured_views(
                    views[:: 1 + len(views) // amount(BUDGET.views)], self.random
                )
            )
        self.verifier.add(
            crops.pasted_views(composed, self.labels, amount(BUDGET.pasted_views), self.random)
        )
        progress("Learning from mistakes", 0.8)
        count, mined = (
            amount(BUDGET.hard_negatives, self.effort**0.5),
            _spread(scenes, _MINED_SCENES),
        )
        backgrounds = [scene for scene in mined if scene.picture.is_background]
        labelled = [scene for scene in mined if not scene.picture.is_background]
        photos = self.everyday[int(catching_up > 1 or not new.any()) :: 2]
        for others in (composed[:count], [self._as_composed(Picture("", p.image)) for p in photos]):
            self.verifier.add(
                s for *_, s in crops.hard_negatives(proposer, others, self.labels, count)
            )
        for group, most in ((labelled, count), (backgrounds, 3 * count)):
            pictures = (self._as_composed(scene.picture) for scene in group)
            found = crops.hard_negatives(proposer, pictures, self.labels, most)
            self.verifier.add(sample for *_, sample in found)
            self.negatives[:0] = [(group[index], box) for index, box, s in found if s.iou < 0.3]
        return DeepVoter(proposer, self.encoder, self.verifier.train(), self.grey)

    def _composer(self, cutouts: Sequence[Cutout], scenes: Sequence[TrainingScene]) -> Composer:
        labels = self.augmented.labels
        outlined = {each.label for each in cutouts if each.mask is not None}
        others = [
            Cutout.of(replace(picture, instances=(each,)), len(labels), _OTHER_SIZE, None)
            for picture in self.everyday
            for each in picture.instances
            if each.mask is not None
        ]
        return Composer(
            labels,
            [each for each in cutouts if each.mask is not None or each.label not in outlined],
            scenes,
            [picture.image for picture in self.everyday] or self.augmented.backdrops,
            others,
            np.array([label in self.augmented.mirrored for label in labels]),
            np.array(
                [
                    lie_at_any_angle([c for c in own if c.mask is not None])
                    for own in self._by_label()
                ]
            ),
            self.grey,
        )

    def _cut_out(self, sam: Sam) -> dict[int, Cutout]:
        """By their indices, the examples that are used. Only some are worth SAM's time."""
        augmented = self.augmented
        count = len(augmented.examples)
        order = np.append(
            np.arange(count)[::-1][:NEWEST], self.random.permutation(max(count - NEWEST, 0))
        )
        own = (order[augmented.example_labels[order] == label] for label in range(self.labels))
        in_turn = [i for row in itertools.zip_longest(*own) for i in row if i is not None]
        outlined = max(BUDGET.cutouts * self.effort, min(10 * self.labels, 200))
        used = in_turn[: round(max(BUDGET.plain_views * self.effort, 3 * self.labels))]
        cutouts = {}
        for rank, index in enumerate(used):
            self.progress("Cutting out the objects", 0.12 * min(rank / min(outlined, count), 1))
            example, segment = augmented.examples[index], sam.segment if rank < outlined else None
            label = int(augmented.example_labels[index])
            cutouts[int(index)] = Cutout.of(example.picture, label, example.size, segment)
        return cutouts

    def _without_taught_kinds(self, everyday: Sequence[Picture]) -> list[Picture]:
        """The photos, less what has a taught kind's name or look. The rest become negatives."""
        objects = [
            (picture, each)
            for picture in everyday
            for each in picture.instances
            if geometry.sizes(np.array(each.box)) >= _SMALLEST_OTHER
        ]
        samples = [crops.Sample(square_crop(p.image, np.array(each.box))) for p, each in objects]
        described = self.verifier.describe([each.crop for each in samples])
        examples = [
            self._describe([each.picture for each in _spread(own, 10)])[:, SEMANTIC]
            for own in self._by_label()
        ]
        floor = DECISION.same_instance if self.instance else DECISION.same_kind
        kinds = nearest_kinds(
            [each.label for _, each in objects], described[:, SEMANTIC], examples, floor
        )
        if not self.instance:
            kinds |= {label.casefold().replace("_", " ") for label in self.augmented.labels}
        kept = without_kinds(everyday, kinds)
        left = {each for picture in kept for each in picture.instances}
        usable = np.array([each in left for _, each in objects])
        self.verifier.add(itertools.compress(samples, usable), described[usable])
        return kept

    def _by_label(self) -> list[list[Cutout]]:
        return [[c for c in self.cutouts.values() if c.label == own] for own in range(self.labels)]

    def _describe(self, pictures: Sequence[Picture]) -> Array:
        """(n, length) of each picture's first object."""
        return self.verifier.describe(
            [square_crop(p.image, np.array(p.instances[0].box)) for p in pictures]
        )

    def _held_out(self) -> Array:
        """(examples,) bool. None is, of one video, or if most labels would have none left."""
        labels, held = self.augmented.example_labels, self.augmented.example_folds == _HELD_OUT_FOLD
        left = {int(labels[index]) for index in self.cutouts if not held[index]}
        return held & (self.augmented.independent and 2 * len(left) > self.labels)

    def _validate(self, voter: DeepVoter, held: Array) -> list[Hypotheses | None]:
        """For each of the set's scenes, what is found in it, if it is held out and has objects."""
        scenes = self.augmented.scenes
        tried = [
            i
            for i in np.flatnonzero(held).tolist()
            if scenes[i].picture.instances and scenes[i].picture.complete
        ]
        found = {
            index: voter.hypotheses(scenes[index].picture.image, NATIVE_SIZE, 100)
            for index in _spread(tried, _VALIDATED_SCENES)
        }
        return [found.get(index) for index in range(len(scenes))]

    def _example_margins(self, voter: DeepVoter, held: Array) -> Array:
        """(examples, labels) about -1 to 1 for the held-out ones, and NaN for the rest."""
        margins = np.full((len(held), self.labels), np.nan)
        if tried := _spread(np.flatnonzero(held).tolist(), 100):
            described = self._describe([self.augmented.examples[index].picture for index in tried])
            margins[tried] = (
                2.5 * voter.verifier.answers(*voter.verifier.projected(described)) - 0.75
            )
        return margins

    def _min_size(self) -> float:
        """Unscaled, unless the objects are tiny, or the camera has pixels to spare."""
        smallest = np.quantile([each.size for each in self.augmented.examples], 0.1)
        return float(round(np.interp(smallest, DECISION.example_sizes, DECISION.min_sizes)))

    def _calibration(self) -> Calibration:
        """The same for every model: a few held-out pictures of one place say little of another."""
        threshold = DECISION.instance_threshold if self.instance else DECISION.threshold
        ones = np.ones(self.labels)
        return Calibration(ones, math.log(threshold) * ones, DECISION.slope * ones)

    def _as_composed(self, picture: Picture) -> ComposedScene:
        names, instances = self.augmented.labels, picture.instances
        labels = [
            IGNORED if i.ignored or i.label not in names else names.index(i.label)
            for i in instances
        ]
        return ComposedScene(
            greyed(picture.image) if self.grey else picture.image,
            geometry.stack(each.box for each in instances),
            np.array(labels, int),
        )


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    """No more than `most`, taken evenly from the last one back."""
    return list(items[:: -(1 + (len(items) - 1) // most)]) if items else []
