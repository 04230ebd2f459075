"""Running an ONNX graph."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import cv2

from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import MissingExtraError, ModelError, SettingError

# External data is found by an entry whose key is "location", after its length of 8. A length may be
# padded, and then ends in a zero byte.
_EXTERNAL_DATA = re.compile(rb"[\x00\x08]location")

CPU = "CPUExecutionProvider"
_provider = ContextVar("provider", default=CPU)


@contextmanager
def running_on(provider: str) -> Iterator[None]:
    """Meanwhile, this thread runs every network on an execution provider of onnxruntime."""
    token = _provider.set(provider)
    try:
        yield
    finally:
        _provider.reset(token)


def check_provider(provider: str) -> None:
    """Refuse one that onnxruntime lacks, in place of which it would quietly take the CPU."""
    if provider != CPU and provider not in (known := _onnxruntime().get_available_providers()):
        raise SettingError(f"provider must be one of {', '.join(known)}, not {provider!r}")


class Network:
    """A graph that runs on as many threads as OpenCV may use at the time. They sleep when idle."""

    def __init__(self, graph: bytes) -> None:
        if _EXTERNAL_DATA.search(graph):
            raise ModelError("the model's network names another file, which a model may not read")
        self._graph = graph
        # Started now, so that a missing onnxruntime shows on loading and not on the first frame.
        self._sessions = {(cv2.getNumThreads(), CPU): self._start(CPU)}

    def __call__(self, inputs: dict[str, Array]) -> list[Array]:
        """All of the graph's outputs."""
        if (key := (cv2.getNumThreads(), _provider.get())) not in self._sessions:
            self._sessions[key] = self._start(key[1])
        with _as_model_error():
            return self._sessions[key].run(None, inputs)

    def _start(self, provider: str) -> Any:
        onnxruntime = _onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cv2.getNumThreads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A memory plan is kept for each image size, and teaching meets hundreds.
        options.enable_mem_pattern = False
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        with _as_model_error():
            session = onnxruntime.InferenceSession(self._graph, options, [provider])
        if provider not in session.get_providers():
            raise SettingError(f"{provider} did not start; are its libraries installed?")
        return session


def _onnxruntime() -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise MissingExtraError("a model with deep features", "deep") from None
    return onnxruntime


@contextmanager
def _as_model_error() -> Iterator[None]:
    try:
        yield
    # onnxruntime's errors have no base class of their own.
    except Exception as error:
        cause = " ".join(str(error).split())
        raise ModelError(f"the model's network cannot be run: {cause:.200}") from error
