"""What a model file stores, under which names, and how older files are brought up to date.

Stored names are a promise to users; class and attribute names are not.

- A new field takes one entry in `SCHEMA`. Files that lack it get the dataclass's default.
- A new kind of voter, codebook or classifier takes one `Record`.
- Any other change to what is stored takes a function at the end of `MIGRATIONS`.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.types.pictures import without_folders

VALUE = "value"
"""A number, a flag or text. Any field may also be None, or a sequence of its type."""
ARRAY, BYTES, JPEG = "array", "bytes", "jpeg"
"""Kept in a member of the archive, whose name stands in the tree."""
FILE_NAME, REPORT_LINE, SETTINGS = "file name", "report line", "settings"
"""Values that lose the user's folders on the way into the file; see `REDACTIONS`."""
ANY = "any"
"""A record that names its own `kind`."""
PACKED = "packed"
"""The same, but decoded only when it is asked for, so that detection starts at once."""


class Field(NamedTuple):
    """A stored field: one of the types above or a kind of record, and the attribute it fills."""

    type: str
    attribute: str


class Record:
    """A dataclass, by its module and name, and its fields by their stored names.

    A field that is given as a bare type fills the attribute of the same name.
    """

    def __init__(self, home: str, /, **fields: str | Field) -> None:
        self.home = f"ism_tracker{home}" if home.startswith(".") else home
        self.fields = {
            name: Field(own, name) if isinstance(own, str) else own for name, own in fields.items()
        }


# fmt: off
SCHEMA = {
    "model": Record(
        ".api.model.Model",
        detector=Field("detector", "shape"), settings=SETTINGS, report="report",
        training_set=Field(PACKED, "packed_training_set"),
        classifier=Field(PACKED, "packed_classifier"),
    ),
    "report": Record(
        ".training.report.Report",
        choice=REPORT_LINE, labels="label report", min_size=VALUE, suspects=REPORT_LINE,
        skipped=REPORT_LINE, advice=VALUE,
    ),
    "label report": Record(
        ".training.report.LabelReport",
        label=VALUE, examples=VALUE, average_precision=VALUE, recall=VALUE, precision=VALUE,
        pictures=VALUE,
    ),
    # Detection
    "detector": Record(
        ".detection.shape_model.ShapeModel",
        labels=VALUE, min_size=VALUE, voter=ANY, calibration="calibration", segmenters="segmenter",
    ),
    "calibration": Record(
        ".detection.calibration.Calibration", usual_sizes=ARRAY, thresholds=ARRAY, slopes=ARRAY
    ),
    "dense voter": Record(
        ".detection.dense_voter.DenseVoter", codebook=ANY, proposer="proposer", verifier="verifier",
        search="search",
    ),
    "search": Record(
        ".detection.dense_voter.Search", peaks_in_a_frame=VALUE, floor=VALUE, vote_weight=VALUE
    ),
    "edge codebook": Record(
        ".features.edges.EdgeCodebook",
        planes=ARRAY, offsets=ARRAY, table=ARRAY, centres=ARRAY, colour=VALUE, margin=VALUE,
        palette=VALUE,
    ),
    "resnet codebook": Record(
        ".features.resnet.ResNetCodebook", network=BYTES, basis=ARRAY, margin=VALUE
    ),
    "deep voter": Record(
        ".detection.deep_voter.DeepVoter",
        proposer="voting network", encoder="crop encoder", verifier="crop verifier", grey=VALUE,
    ),
    "voting network": Record(
        ".detection.voting_network.VotingNetwork", network=BYTES, entry_votes=ARRAY
    ),
    "crop encoder": Record(".features.crop_encoder.CropEncoder", network=BYTES),
    "crop verifier": Record(
        ".detection.deep_voter.CropVerifier",
        mean=ARRAY, gains=ARRAY, axes=ARRAY, support=ARRAY, norms=ARRAY, coefficients=ARRAY,
        floors=ARRAY, moves=ARRAY,
    ),
    "proposer": Record(
        ".detection.dense_voter.Proposer", components="component", regressor="box regressor"
    ),
    "component": Record(
        ".detection.voting.Component",
        label=VALUE, extent=ARRAY, window="vote window", votes=ARRAY, bias=VALUE,
    ),
    "vote window": Record(".detection.voting.VoteWindow", rows=VALUE, columns=VALUE, spacing=VALUE),
    "box regressor": Record(".detection.box_regression.BoxRegressor", weights=ARRAY),
    "verifier": Record(
        ".detection.verification.Verifier", projection=ARRAY, support=ARRAY, coefficients=ARRAY
    ),
    # Masks
    "segmenter": Record(
        ".masks.segmenter.Segmenter", votes="figure votes", silhouettes=ARRAY, stages="stage"
    ),
    "figure votes": Record(
        ".masks.top_down.FigureVotes", usual=ARRAY, poses=ARRAY, pose_votes=ARRAY, stamps=ARRAY
    ),
    "stage": Record(".masks.bottom_up.RefinementStage", hidden=ARRAY, output=ARRAY, direct=ARRAY),
    # Recognition
    "entry classifier": Record(
        ".recognition.classifier.EntryClassifier",
        codebook=Field(ANY, "features"), embedding=Field("projection", "projection"), support=ARRAY,
        is_example=ARRAY, coefficients=ARRAY, wholeness=ARRAY, confidence="confidence", grey=VALUE,
    ),
    "projection": Record(
        ".recognition.classifier.PcaProjection", mean=ARRAY, gains=ARRAY, axes=ARRAY
    ),
    "confidence": Record(".recognition.answers.Confidence", threshold=VALUE, slope=VALUE),
    # The training set
    "training set": Record(
        ".training.dataset.TrainingSet", examples="example", scenes="scene", skipped=REPORT_LINE
    ),
    "example": Record(".training.dataset.Example", picture="picture", source=VALUE, origin=VALUE),
    "scene": Record(
        ".training.dataset.TrainingScene",
        picture="picture", source=VALUE, min_size=VALUE, zoom=VALUE,
    ),
    "picture": Record(
        ".types.pictures.Picture",
        name=FILE_NAME, image=JPEG, instances="instance", video=FILE_NAME, complete=VALUE,
    ),
    "instance": Record(
        ".types.pictures.Instance", box=VALUE, label=VALUE, mask=ARRAY, ignored=VALUE
    ),
    # Baselines
    "patch voter": Record(
        ".baselines.clark2005.voter.PatchVoter",
        codebook="patch codebook", entries=ARRAY, labels=ARRAY, vectors=ARRAY, extents=ARRAY,
        units=ARRAY, settings=SETTINGS,
    ),
    "patch codebook": Record(
        ".baselines.clark2005.codebook.PatchCodebook", basis=ARRAY, centres=ARRAY, members=ARRAY
    ),
    "sift classifier": Record(
        ".baselines.sift_nca.classifier.SiftClassifier",
        words="sift words", metric=ARRAY, categories="sift category", confidences="confidence",
    ),
    "sift words": Record(".baselines.sift_nca.classifier.Words", means=ARRAY, variances=ARRAY),
    "sift category": Record(
        ".baselines.sift_nca.classifier.Category", histograms=ARRAY, points=ARRAY
    ),
}
# fmt: on


def _redacted_line(line: str) -> str:
    """A line that begins with a file's name, or that says why the weights could not be had."""
    line = re.sub(r"(?s)(?<=since the weights ).*(?=\. To run it)", "could not be read", line)
    return re.sub(r"(?s)^.*[/\\](?=[^/\\]*(: | may hold ))", "", line)


def _redacted_settings(settings: TeachingSettings) -> dict[str, Any]:
    return vars(settings) | {"weights": ""}


REDACTIONS: dict[str, Callable[[Any], Any]] = {
    FILE_NAME: without_folders,
    REPORT_LINE: _redacted_line,
    SETTINGS: _redacted_settings,
}

Tree: TypeAlias = dict[str, Any]
Members: TypeAlias = dict[str, bytes]
OpenArchive: TypeAlias = Callable[[bytes], tuple[Tree, Members]]

_KEYS_OF_VERSION_1 = {
    "shape": "detector",
    "views": "components",
    "fitter": "regressor",
    "rounds": "stages",
}
_KINDS_OF_VERSION_1 = {
    "DeepCodebook": "resnet codebook",
    "EdgeCodebook": "edge codebook",
    "EntryClassifier": "entry classifier",
    "LearnedVoter": "dense voter",
    "PatchVoter": "patch voter",
    "SiftClassifier": "sift classifier",
}


def _from_version_1(model: Tree, members: Members, open_archive: OpenArchive) -> Tree:
    """Version 1 had class names for kinds, inner archives for its packed parts, and whole paths."""
    for old, new in (("packed_lesson", "training_set"), ("packed_classifier", "classifier")):
        model[new], inner = open_archive(members.pop(model.pop(old)))
        members.update({f"{new}/{name}": data for name, data in inner.items()})
    model["settings"]["weights"] = ""  # It named a ResNet-18.
    kept, videos = model["training_set"], {"": ""}
    kept["kind"] = "training set"
    for picture in (each["picture"] for each in kept["examples"] + kept["scenes"]):
        video = f"{without_folders(picture['video'])} {len(videos)}"
        picture["video"] = videos.setdefault(picture["video"], video)
        picture["name"] = without_folders(picture["name"])

    def renamed(tree: Any) -> Any:
        if isinstance(tree, list):
            return list(map(renamed, tree))
        if not isinstance(tree, dict):
            return tree
        if "kind" in tree:
            tree["kind"] = _KINDS_OF_VERSION_1.get(tree["kind"], tree["kind"])
        return {_KEYS_OF_VERSION_1.get(key, key): renamed(item) for key, item in tree.items()}

    return renamed(model)


MIGRATIONS = [_from_version_1]
"""Each takes a model's tree to the next version, and may change the members in place."""
VERSION = len(MIGRATIONS) + 1
