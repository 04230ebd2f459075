"""YOLO11n's network in onnxruntime. Its weights are random, which is enough to time it."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks import THREADS

_GRAPH = Path(__file__).parents[1] / "build" / "yolo11n.onnx"
_EXPORT = """
import sys, torch
from ultralytics.nn.tasks import DetectionModel
network = DetectionModel("yolo11n.yaml", verbose=False).eval()
for tensor in network.parameters():
    torch.nn.init.uniform_(tensor, -0.1, 0.1)
network = network.fuse(verbose=False)
network.model[-1].export, network.model[-1].format = True, "onnx"
torch.onnx.export(network, (torch.zeros(1, 3, 480, 640),), sys.argv[1], dynamo=False)
"""


def yolo_graph() -> bytes:
    """For (1, 3, 480, 640) float32."""
    if not _GRAPH.exists():
        _GRAPH.parent.mkdir(exist_ok=True)
        subprocess.run([sys.executable, "-c", _EXPORT, _GRAPH], check=True, capture_output=True)
    return _GRAPH.read_bytes()


def yolo() -> Callable[[object], object]:
    """Runs the network once on 640x480, without preparing an image or decoding boxes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(yolo_graph(), options, ["CPUExecutionProvider"])
    inputs = {
        session.get_inputs()[0].name: np.random.default_rng(0).random((1, 3, 480, 640), np.float32)
    }
    return lambda _: session.run(None, inputs)
