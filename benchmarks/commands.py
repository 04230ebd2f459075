"""Each command from start to exit, with all cores, on a usual input and on ten times as much."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2

from benchmarks import THREAD_VARIABLES
from benchmarks.common import data_folder, print_table, seconds
from benchmarks.inputs import TENFOLD, lengthened_truth, street_frames

# `{a|b}` is the usual and the tenfold. `@` stands for the scratch folder, and other paths are below
# the data folder.
_PETS, _TUD = "mot/PETS09-S2L1 {--seconds 11.4|}", "mot/TUD-Stadtmitte {--seconds 0.72|}"
_IMAGE, _HORSES = "@{usual|tenfold}.jpg", "@{usual|tenfold}"
LINES = {
    "`--help`": "--help",
    "`teach`, 49 horses with masks": f"teach {_HORSES} --features edges -o @{{edges|more}}.ism",
    "`teach --features deep`": f"teach {_HORSES} --features deep -o @{{deep|more}}.ism",
    "`teach --features patches`": f"teach {_HORSES} --features patches -o @{{patches|more}}.ism",
    "`teach --box`, 66 frames": (
        "teach single_object/Car4/video.mp4 {--seconds 2.2|} --box 69,50,176,137 "
        "--features edges -o @more.ism"
    ),
    "`detect`, one 640x480 image": f"detect {_IMAGE} --model @edges.ism",
    "the same with `deep`": f"detect {_IMAGE} --model @deep.ism",
    "the same with `patches`": f"detect {_IMAGE} --model @patches.ism",
    "the same with `--rotation`": f"detect {_IMAGE} --model @edges.ism --rotation",
    "`detect`, 49 images": f"detect {_HORSES} --model @edges.ism --json @out.json",
    "the same with `--masks`": f"detect {_HORSES} --model @edges.ism --masks @out",
    "`track --out`, 80 frames": f"track {_PETS} --model @edges.ism --out @out.mp4",
    "`track --detections`": f"track {_PETS} --detections mot/PETS09-S2L1/det/det.txt --mot @rows",
    "`follow`, 66 frames": "follow single_object/Car4 {--seconds 2.2|} --box 69,50,176,137",
    "`recognize`, 49 images": f"recognize {_HORSES} --model @edges.ism",
    "the same with `--scene`": f"recognize {_HORSES} --model @edges.ism --scene",
    "`inspect`, with an image": f"inspect @edges.ism {_IMAGE} -o @out.html",
    "`evaluate detections`, 49 images": f"evaluate detections {_HORSES} --model @edges.ism",
    "`evaluate recognition`": f"evaluate recognition {_HORSES} --model @edges.ism",
    "`evaluate tracks`, 795 frames": "evaluate tracks @{usual|tenfold}.txt @{usual|tenfold}.txt",
    "`bag`, 18 frames": f"bag {_TUD} -o @{{usual|tenfold}}_bag",
    "`detect`, that bag": "detect @{usual|tenfold}_bag --model @edges.ism",
}
_QUICK = 1.0


def write_inputs(scratch: Path) -> None:
    """One image, a labelled folder and a MOTChallenge file, each usual and tenfold."""
    for name, extent, copies in (("usual", (640, 480), 1), ("tenfold", TENFOLD, 10)):
        cv2.imwrite(str(scratch / f"{name}.jpg"), street_frames(extent)[0])
        lengthened_truth(copies, scratch / f"{name}.txt")
        for kind in ("images", "masks"):
            (scratch / name / kind).mkdir(parents=True)
            for file in (data_folder() / "horses" / "test" / kind).iterdir():
                for copy in range(copies):
                    shutil.copy(file, scratch / name / kind / f"{copy}-{file.name}")


def time_of(line: str, scratch: Path) -> float:
    """Seconds; for a quick command the median of five runs."""
    words = [word.replace("@", f"{scratch}/") for word in line.split()]
    environment = {key: value for key, value in os.environ.items() if key not in THREAD_VARIABLES}

    def run() -> None:
        command = [sys.executable, "-m", "ism_tracker", *words]
        subprocess.run(command, cwd=data_folder(), env=environment, check=True, capture_output=True)

    first = seconds(run)
    return seconds(run, 5) if first < _QUICK and words[0] != "bag" else first


def rows(scratch: Path) -> Iterator[list[object]]:
    write_inputs(scratch)
    for name, line in LINES.items():
        lines = (re.sub(r"{(.*?)\|(.*?)}", choice, line) for choice in (r"\1", r"\2"))
        yield [name, *(f"{time_of(each, scratch):.2f}" for each in lines)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_table(["command", "seconds", "with ten times the input"], rows(Path(folder)))
