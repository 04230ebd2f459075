"""Store a model of the present format version, and what it finds. Older ones are never remade."""

import json
from pathlib import Path

import cv2

from ism_tracker import Detector, teach
from ism_tracker.demo.scene import Scene, teaching_pictures
from ism_tracker.io.model_schema import VERSION

HERE = Path(__file__).parent
path = HERE / f"version-{VERSION}.ism"
if path.exists():
    raise SystemExit(f"{path} exists")
if not (HERE / "scene.jpg").exists():
    cv2.imwrite(str(HERE / "scene.jpg"), Scene(1).picture(0).image)
teach(teaching_pictures()[:6:2], features="edges").save(path)
found = Detector.load(path).detect(cv2.imread(str(HERE / "scene.jpg")))
rows = [{"box": each.box, "score": each.score} for each in found]
path.with_suffix(".json").write_text(json.dumps({"detections": rows}, indent=1) + "\n")
