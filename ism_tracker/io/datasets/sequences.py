"""MOTChallenge sequences: frames, with their truth in `gt/gt.txt`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ism_tracker.io.datasets.records import (
    Annotation,
    ImageRecord,
    clean_label,
)
from ism_tracker.io.datasets.scan import (
    DatasetScan,
)
from ism_tracker.io.frames import sequence_clip
from ism_tracker.io.images import is_image
from ism_tracker.io.mot import PEDESTRIAN, read_mot
from ism_tracker.io.text import read_lines
from ism_tracker.types.boxes import as_box
from ism_tracker.types.errors import InputError

_MIN_VISIBILITY = 0.5


def read_sequence(truth: Path, scan: DatasetScan) -> Iterator[ImageRecord]:
    """One record for each frame. Objects are unnamed, unless CVAT's `labels.txt` names them."""
    folder = truth.parent.parent
    table = read_mot(truth)
    clip = sequence_clip(folder)
    names_file = truth.with_name("labels.txt")
    names = [clean_label(line) for _, line in read_lines(names_file)] if names_file.exists() else []
    ignored = (table.scores == 0) | (table.visibility < _MIN_VISIBILITY)
    if not names and PEDESTRIAN in table.classes:
        ignored |= table.classes != PEDESTRIAN
    found = defaultdict(list)
    for frame, box, kind, skip in zip(
        table.frames.tolist(), table.boxes, table.classes, ignored.tolist(), strict=True
    ):
        if names and not 1 <= kind <= len(names):
            raise InputError(f"class {kind} has no name in {names_file.name}")
        found[frame].append(Annotation(as_box(box), names[kind - 1] if names else None, skip))
    count = clip.count or max(found, default=0)
    if max(found, default=0) > count:
        scan.notes.add("Skipped truth beyond the last frame", folder.name)
    for index in range(count):
        file, frame = (
            (clip.files[index], None) if is_image(clip.files[0]) else (clip.files[0], index)
        )
        yield ImageRecord(file, truth, tuple(found[index + 1]), video=str(folder), frame=frame)
