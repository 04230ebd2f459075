import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

# Humble's pytest 6.2 has no `pythonpath` option.
sys.path[:0] = [str(folder) for folder in Path(__file__).resolve().parents[:2]]

from support import shorten_deep_teaching, unavailable  # noqa: E402

PIP_ONLY = "av|huggingface_hub|onnx|onnxruntime|playwright|pycocotools|rosbags|safetensors|torch"


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    """`colcon test` has only what rosdep installs, and one failed import would stop every test."""
    report = (yield).get_result()
    missing = report.failed and re.search(f"No module named '({PIP_ONLY})'", str(report.longrepr))
    if missing and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = collector.nodeid, 0, f"Skipped: {missing[1]} is not installed"


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("ISM_DATA"):
        unavailable("ISM_DATA does not name the folder of public data sets")
    return Path(os.environ["ISM_DATA"]).resolve()


@pytest.fixture(scope="session")
def balloon_pictures():
    """Labelled stills of the drawn scene, with masks."""
    from ism_tracker.demo.scene import teaching_pictures

    return teaching_pictures()


@pytest.fixture(scope="session")
def balloon_model(balloon_pictures):
    from ism_tracker import teach

    return teach(balloon_pictures[::2], features="edges")


@pytest.fixture
def quick_deep(monkeypatch):
    if not find_spec("torch"):
        unavailable("teaching with deep needs PyTorch")
    shorten_deep_teaching(monkeypatch.setattr)
