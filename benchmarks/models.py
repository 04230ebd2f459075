"""Models with default settings, taught once and kept in build/ until the training code changes.

python -m benchmarks.models NAME FEATURES
"""

import os
import subprocess
import sys
import zlib
from pathlib import Path

from benchmarks import THREAD_VARIABLES
from benchmarks.common import data_folder
from benchmarks.robot_sets import teaching_pictures
from ism_tracker import teach

_ROOT = Path(__file__).parents[1]


def _path(name: str, features: str) -> Path:
    sources = sorted((_ROOT / "ism_tracker" / "training").rglob("*.py"))
    version = zlib.crc32(b"".join(each.read_bytes() for each in sources))
    return _ROOT / "build" / "models" / f"{name}-{features}-{version:08x}.ism"


def model_file(name: str, features: str) -> Path:
    """Of a robot set, or of the people in MOTChallenge sequences whose names are joined by +."""
    if not (path := _path(name, features)).exists():
        # Only the development environment has PyTorch.
        command = [str(_ROOT / ".venv-dev/bin/python"), "-m", "benchmarks.models", name, features]
        dropped = (*THREAD_VARIABLES, "LD_LIBRARY_PATH")
        environment = {key: value for key, value in os.environ.items() if key not in dropped}
        subprocess.run(command, cwd=_ROOT, env=environment | {"ISM_THREADS": "2"}, check=True)
    return path


def main(name: str, features: str) -> None:
    if "+" in name:
        sequences = [data_folder() / "mot" / each for each in name.split("+")]
        model = teach(sequences, labels=["person"], features=features)
    else:
        model = teach(teaching_pictures(name), features=features)
    _path(name, features).parent.mkdir(parents=True, exist_ok=True)
    model.save(_path(name, features))


if __name__ == "__main__":
    main(*sys.argv[1:])
