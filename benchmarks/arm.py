"""Estimates for one ARM core, on paper: each network's multiply-adds over an assumed rate."""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.common import print_table
from benchmarks.models import model_file
from benchmarks.yolo_peer import yolo_graph
from ism_tracker import Model
from ism_tracker.detection.crop_memory import REUSE
from ism_tracker.detection.deep_voter import DeepVoter
from ism_tracker.features.crop_encoder import SIDE
from ism_tracker.types.arrays import Array

CORES = {
    "Cortex-A72, 1.8 GHz (Raspberry Pi 4)": (1.8, 4, 8),
    "Cortex-A76, 2.4 GHz (Raspberry Pi 5)": (2.4, 8, 32),
    "Cortex-A78AE, 1.5 GHz (Jetson Orin Nano)": (1.5, 8, 32),
}
"""GHz, and the assumed multiply-adds in a cycle: in float32, and in 8 bits."""
EFFICIENCY, ALL_PASSES, SEARCHES, RATE = 0.5, 4 / 3, 7.5, 30


def multiply_adds(graph: bytes, image: Array) -> Array:
    """Billions in its convolutions and matrix products: (2,) in float32, and in 8 bits."""
    options, counts = onnxruntime.SessionOptions(), np.zeros(2)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with tempfile.TemporaryDirectory() as folder:
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        options.add_session_config_entry("session.disable_prepacking", "1")
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        session.run(None, {session.get_inputs()[0].name: image})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    for step in (each["args"] for each in events if each["cat"] == "Node"):
        if (kind := step["op_name"]) in ("Conv", "MatMul", "MatMulInteger"):
            shapes = [*step["output_type_shape"], *step["input_type_shape"]]
            output, first, second = (next(iter(each.values())) for each in shapes[:3])
            depth = math.prod(second[1:]) if kind == "Conv" else first[-1]
            counts[int(kind == "MatMulInteger")] += math.prod(output) * depth / 1e9
    return counts


def main() -> None:
    voter = Model.load(model_file("buoys", "deep")).shape.voter
    assert isinstance(voter, DeepVoter)
    search = ALL_PASSES * multiply_adds(
        voter.proposer.network, np.zeros((1, 480, 640, 3), np.uint8)
    )
    crop = multiply_adds(voter.encoder.network, np.zeros((1, SIDE, SIDE, 3), np.uint8))
    counts = {
        "YOLO11n": multiply_adds(yolo_graph(), np.zeros((1, 3, 480, 640), np.float32)),
        "`deep`: a search": search,
        "a verification": crop,
        "a frame of video": (SEARCHES * search + REUSE.rate * crop) / RATE,
    }
    rows = [["billion multiply-adds", *(f"{each.sum():.2f}" for each in counts.values())]]
    for name, (clock, *widths) in CORES.items():
        rates = EFFICIENCY * clock * np.array(widths) / 1000
        rows.append([f"{name}, ms", *(f"{(each / rates).sum():.0f}" for each in counts.values())])
    print_table(["Estimates, 640x480", *counts], rows)


if __name__ == "__main__":
    main()
