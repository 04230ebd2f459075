"""Running an ONNX graph."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2

from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import MissingExtraError, ModelError

# External data is found by an entry whose key is "location", after its length of 8. A length may be
# padded, and then ends in a zero byte.
_EXTERNAL_DATA = re.compile(rb"[\x00\x08]location")


class Network:
    """A graph that runs on as many threads as OpenCV may use at the time. They sleep when idle."""

    def __init__(self, graph: bytes) -> None:
        if _EXTERNAL_DATA.search(graph):
            raise ModelError("the model's network names another file, which a model may not read")
        self._graph = graph
        # Started now, so that a missing onnxruntime shows on loading and not on the first frame.
        self._sessions = {cv2.getNumThreads(): self._start()}

    def __call__(self, inputs: dict[str, Array]) -> list[Array]:
        """All of the graph's outputs."""
        if (threads := cv2.getNumThreads()) not in self._sessions:
            self._sessions[threads] = self._start()
        with _as_model_error():
            return self._sessions[threads].run(None, inputs)

    def _start(self) -> Any:
        try:
            import onnxruntime
        except ImportError:
            raise MissingExtraError("a model with deep features", "deep") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cv2.getNumThreads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A memory plan is kept for each image size, and teaching meets hundreds.
        options.enable_mem_pattern = False
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        with _as_model_error():
            return onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])


@contextmanager
def _as_model_error() -> Iterator[None]:
    try:
        yield
    # onnxruntime's errors have no base class of their own.
    except Exception as error:
        cause = " ".join(str(error).split())
        raise ModelError(f"the model's network cannot be run: {cause:.200}") from error
