#!/usr/bin/env bash
# Follows the recipe for the extras in docs/robot.md, with the Python and NumPy of Ubuntu 22.04 and
# of 24.04. It needs the package index, so it is not part of run.sh.
#   test/ros/check_extras.sh PYTHON3.10 PYTHON3.12
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
recipe=$(sed -n '/^python3 -m venv --system/,/^pip install/p' "$root/docs/robot.md")
unset PYTHONPATH

check() (
  export HOME
  HOME=$(mktemp -d)
  trap 'rm -rf "$HOME"' EXIT
  # Wheels of the distribution's versions stand in for apt's, behind the venv's own packages.
  "$1" -m pip install -q --no-compile --no-deps --target "$HOME/apt" "${@:2}"
  "$1" -m venv "$HOME/ism_venv"
  echo "$HOME/apt" >"$(echo "$HOME"/ism_venv/lib/python3*/site-packages)/apt.pth"
  eval "$(tail -n +2 <<<"$recipe")" >"$HOME/log"
  echo "$(grep -cE '(Downloading|Using cached) onnxruntime.*whl ' "$HOME/log") wheels of onnxruntime"
  python - <<'END'
import cv2, numpy, onnx, onnxruntime, rosbags.rosbag2, scipy.optimize
from onnx import TensorProto, helper

tensors = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])] for name in "xy"]
graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", *tensors)
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
session = onnxruntime.InferenceSession(model.SerializeToString())
assert session.run(None, {"x": numpy.float32([-1, 2])})[0].tolist() == [0, 2]
assert cv2.resize(numpy.zeros((2, 2), numpy.uint8), (4, 4)).shape == (4, 4)
assert tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 16)
print(*(f"{each.__name__} {each.__version__}" for each in (numpy, onnx, onnxruntime)), sep=", ")
END
)

check "$1" numpy==1.21.5 scipy==1.8.0 opencv-python-headless==4.5.4.60
check "$2" numpy==1.26.4 scipy==1.11.4 opencv-python-headless==4.6.0.66
