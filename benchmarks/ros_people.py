"""The main job: teach "person" on three sequences, then track a fourth through the nodes.

test/ros/run.sh python -m benchmarks.ros_people [--out VIDEO]
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from benchmarks.common import data_folder, print_table
from benchmarks.ros_rig import Rig, header_at, paced, until, warm_up
from ism_tracker import teach
from ism_tracker.drawing import TrackPainter
from ism_tracker.evaluation.tracks import TrackScores, score_tracks
from ism_tracker.io.frames import open_frames
from ism_tracker.io.mot import mot_row, read_mot
from ism_tracker.io.sinks import open_sink
from ism_tracker.ros.messages import image_message, track_of
from ism_tracker.types.tracks import Track

TAUGHT_ON = ("TUD-Stadtmitte", "PETS09-S2L1", "MOT16-11a")
FIRST_STAMP = 10_000


@dataclass(frozen=True)
class Run:
    """`answered` and `detected` are shares of the frames; `tracks` are by frame number."""

    answered: float
    detected: float
    scores: TrackScores
    tracks: dict[int, list[Track]]


def teach_people(data: Path, folder: Path, sequences: Sequence[str] = TAUGHT_ON) -> Path:
    """A person model's file."""
    model = teach([data / "mot" / name for name in sequences], labels=["person"], features="edges")
    model.save(folder / "person.ism")
    return folder / "person.ism"


def track_people(rig: Rig, model: Path, sequence: Path, rate: float) -> Run:
    """Publish a sequence at so many frames a second, with its own stamps, and score `tracks`."""
    frames = list(open_frames(sequence))
    sent = [image_message(header_at(FIRST_STAMP + each.stamp), each.image) for each in frames]
    rig.start("detector", model=model)
    rig.start("tracker")
    camera = rig.publisher(Image, "image", listeners=2)
    tracks, detections = (rig.inbox(Detection2DArray, name) for name in ("tracks", "detections"))
    warm_up(camera, tracks, frames[0].image * 0)
    for message in paced(sent, rate):
        camera.publish(message)
    until(lambda: tracks.answer_to(sent[-1]) and detections.answer_to(sent[-1]), "the last frame")
    answers = {
        frame.number: list(map(track_of, answer.detections))
        for frame, message in zip(frames, sent, strict=True)
        if (answer := tracks.answer_to(message))
    }
    with tempfile.TemporaryDirectory() as folder:
        rows = (mot_row(number, track) for number, found in answers.items() for track in found)
        (path := Path(folder, "tracks.txt")).write_text("\n".join(rows))
        scores = score_tracks(read_mot(sequence / "gt/gt.txt"), read_mot(path))
    detected = sum(detections.answer_to(message) is not None for message in sent)
    return Run(len(answers) / len(sent), detected / len(sent), scores, answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="Write the annotated video.")
    parser.add_argument("--rate", type=float, default=25, help="Frames a second to publish.")
    arguments = parser.parse_args()
    sequence = data_folder() / "mot/TUD-Campus"
    with tempfile.TemporaryDirectory() as folder, Rig() as rig:
        run = track_people(rig, teach_people(data_folder(), Path(folder)), sequence, arguments.rate)
    scores = run.scores
    figures = (100 * run.answered, 100 * run.detected, scores.hota, scores.idf1, scores.mota)
    print_table(
        ("frames with tracks, %", "frames detected, %", "HOTA", "IDF1", "MOTA", "ID switches"),
        [[*(f"{figure:.1f}" for figure in figures), scores.switches]],
    )
    if arguments.out:
        source, painter = open_frames(sequence), TrackPainter()
        with open_sink(arguments.out, source) as sink:
            for frame in source:
                painter.draw(frame.image, run.tracks.get(frame.number, []), frame.stamp)
                sink.write(frame, frame.image)


if __name__ == "__main__":
    main()
