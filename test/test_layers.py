"""Imports point one way, and only the nodes know of ROS."""

import ast
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "ism_tracker"
LAYERS = [
    {"types"},
    {"settings", "parallel"},
    {"features", "geometry"},
    {"detection", "masks"},
    {"training", "recognition", "tracking", "following"},
    {"baselines"},
    {"io", "drawing", "evaluation", "inspection", "demo"},
    {"api"},
    {"web"},
    {"ros", "cli"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imports():
    for path in PACKAGE.glob("*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from ((path.relative_to(PACKAGE), name.split(".")) for name in names)


def test_imports_point_down():
    upward = [
        (str(path), name)
        for path, name in imports()
        if name[0] == "ism_tracker"
        and HEIGHT.get([*name, ""][1], HEIGHT["api"]) > HEIGHT[path.parts[0]]
    ]
    assert upward == []


def test_only_the_nodes_import_ros():
    users = {
        path.parts[0]
        for path, name in imports()
        if name[0] in ("rclpy", "cv_bridge") or name[0].endswith(("_msgs", "_srvs", "_interfaces"))
    }
    assert users == {"ros"}


def loaded_by(code):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_loads_no_library():
    loaded = loaded_by("from ism_tracker.cli.main import build_parser; build_parser()")
    assert not loaded & {"numpy", "cv2", "yaml"}


def test_detecting_loads_nothing_that_only_teaching_needs(balloon_model, tmp_path):
    balloon_model.save(tmp_path / "m.ism")
    loaded = loaded_by(f"from ism_tracker import Detector; Detector.load(r'{tmp_path / 'm.ism'}')")
    assert not loaded & {"sklearn", "scipy", "matplotlib", "onnxruntime"}
