import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def unavailable(reason):
    """Skip a test whose needs are not met. CI must meet them all, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def command(*arguments, **options):
    """Run `ism-tracker` in a process of its own."""
    words = [sys.executable, "-m", "ism_tracker", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=600, **options)


def shorten_deep_teaching(patch):
    """Half the usual work, which drawn objects do not need. `patch` is like `setattr`."""
    from ism_tracker.training.deep import voter

    patch(
        voter,
        "BUDGET",
        voter.Budget(scenes=160, steps=200, views=60, pasted_views=80, hard_negatives=50),
    )


def deep_model_file(folder):
    """Teach the balloons with `deep`. An environment without PyTorch asks the one that has it."""
    python = sys.executable if find_spec("torch") else ROOT / ".venv-dev/bin/python"
    if not Path(python).exists():
        unavailable("teaching with deep needs PyTorch, which `make test` installs")
    script = (
        "import sys, support\n"
        "from ism_tracker import teach\n"
        "from ism_tracker.demo.scene import teaching_pictures\n"
        "support.shorten_deep_teaching(setattr)\n"
        "teach(teaching_pictures()[:8:2], features='deep').save(sys.argv[1])"
    )
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "test"))), "LD_LIBRARY_PATH": ""}
    done = subprocess.run(
        [python, "-c", script, folder / "deep.ism"],
        capture_output=True,
        text=True,
        env=os.environ | paths,
    )
    if "WeightsError" in done.stderr:
        unavailable(done.stderr.splitlines()[-1])
    assert done.returncode == 0, done.stderr
    return folder / "deep.ism"
