"""Success area and precision of one followed object, such as `follow --mot` writes."""

import argparse
from pathlib import Path

from ism_tracker.types.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "truth",
        type=Path,
        metavar="TRUTH",
        help="A groundtruth_rect.txt (1-based x, y, width, height a frame), or its folder.",
    )
    parser.add_argument("result", type=Path, metavar="RESULT", help="MOTChallenge rows.")


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from ism_tracker.evaluation.following import NEAR_PIXELS, score_following
    from ism_tracker.io.mot import read_mot
    from ism_tracker.io.otb import read_otb

    truth, rows = read_otb(arguments.truth), read_mot(arguments.result)
    if len(np.unique(rows.frames)) < len(rows):
        raise InputError(
            f"{arguments.result} has several boxes in one frame; score it with 'evaluate tracks'"
        )
    if rows.frames.max(initial=0) > len(truth):
        raise InputError(
            f"{arguments.result} goes on to frame {rows.frames.max()}, "
            f"but {arguments.truth} has {len(truth)}"
        )
    result = np.full_like(truth, np.nan)
    result[rows.frames - 1] = rows.boxes
    scores = score_following(truth, result)
    print(
        f"Success area {scores.success_area:.3f}\n"
        f"Precision at {NEAR_PIXELS} px {scores.precision:.3f}\n"
        f"Lost in {scores.lost:.1%} of {len(truth)} frames, a wrong box in {scores.wrong:.1%}"
    )
