"""HOTA, IDF1, MOTA and the thesis's grades of a MOTChallenge file, such as `track --mot` writes."""

import argparse
from collections import Counter
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "truth", type=Path, metavar="TRUTH", help="A MOTChallenge sequence, or its gt.txt."
    )
    parser.add_argument("result", type=Path, metavar="RESULT", help="The tracks to score.")
    parser.add_argument(
        "--detections",
        type=Path,
        metavar="FILE",
        help="The tracker's input, to tell the grade Poor (detected, not tracked) from None.",
    )
    parser.add_argument("--grades", action="store_true", help="List each true object's grade.")


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker.baselines.clark2005.grades import GRADES, grade_objects
    from ism_tracker.evaluation.tracks import score_tracks
    from ism_tracker.io.mot import read_mot

    path = arguments.truth / "gt" / "gt.txt" if arguments.truth.is_dir() else arguments.truth
    truth, result = read_mot(path), read_mot(arguments.result)
    scores = score_tracks(truth, result)
    grades = grade_objects(truth, result, arguments.detections and read_mot(arguments.detections))
    print(
        f"HOTA {scores.hota:.1f} (detection {scores.detection:.1f}, "
        f"association {scores.association:.1f})\n"
        f"IDF1 {scores.idf1:.1f}\n"
        f"MOTA {scores.mota:.1f} (misses {scores.misses}, false alarms {scores.false_alarms})\n"
        f"ID switches {scores.switches}"
    )
    counts = Counter(one.grade for one in grades)
    print("Grades: " + ", ".join(f"{grade} {counts[grade]}" for grade in GRADES))
    if arguments.grades:
        print("\nobject  frames  tracked  breaks  grade")
        for one in grades:
            note = " (captured)" if one.captured else ""
            print(f"{one.id:6}{one.frames:8}{one.tracked:9.0%}{one.breaks:8}  {one.grade}{note}")
