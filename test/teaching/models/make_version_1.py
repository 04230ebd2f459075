"""How the small version 1 models were made. It runs on release 0.1.0 only; never remake them.

Release 0.1.0's `make.py` made version-1.ism: `edges`, with masks, at full size.
"""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import drawn
from ism_tracker.teaching import deep_codebook, verifiers

from ism_tracker import Detector, Recognizer, teach
from ism_tracker.recognition import entry_teaching, sift_teaching

# Fewer dimensions keep the files small, and change nothing in their form.
verifiers.DIMENSIONS = entry_teaching.DIMENSIONS = deep_codebook.DIMENSIONS = 16
sift_teaching.FOR_NEIGHBOURS = 500

HERE = Path(__file__).parent
BOX = (110, 70, 190, 150)
KINDS = {
    "deep": {"features": "deep"},
    "patches": {"features": "patches", "weights": "/home/private/weights"},
    "sift": {"features": "edges", "recognizer": "sift"},
}

cv2.imwrite(str(HERE / "cross.jpg"), drawn.picture(50, ("cross", BOX)).image)
image = cv2.imread(str(HERE / "cross.jpg"))
pictures = [*drawn.pictures("cross", range(4)), drawn.picture(9, ("cross", (5, 5, 11, 11)))]
pictures = [replace(each, name=f"/home/private/{each.name}") for each in pictures]
pictures[0] = replace(pictures[0], video="/home/private/clip.mp4")
for kind, settings in KINDS.items():
    path = HERE / f"version-1-{kind}.ism"
    teach(pictures, **settings).save(path)
    found = [{"box": each.box, "score": each.score} for each in Detector.load(path).detect(image)]
    named = Recognizer.load(path).recognize(image, BOX).chances
    path.with_suffix(".json").write_text(json.dumps({"detections": found, "chances": named}) + "\n")
