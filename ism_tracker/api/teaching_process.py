"""Teaches in a child process, which can be cancelled, and whose memory goes back when it ends."""

import contextlib
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ism_tracker
from ism_tracker.settings.nodes import DEMO_MODEL
from ism_tracker.types.errors import IsmError

if TYPE_CHECKING:
    from ism_tracker.api.model import Model
    from ism_tracker.training.report import Report

logger = logging.getLogger(__name__)

_NICENESS = 5
"""The video goes first, but a detector that is never idle does not starve the teaching."""
_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


def load_model(name: str) -> "Model":
    """Read a model file, or teach the objects of the demo scene."""
    if name != DEMO_MODEL:
        return ism_tracker.Model.load(Path(name).expanduser().absolute())
    from ism_tracker.demo.scene import teaching_pictures

    logger.info("teaching the demo's objects, which takes a few seconds")
    return ism_tracker.teach(teaching_pictures(), features="edges")


class TeachingProcess:
    """One call of `teach`. The child ends with its parent, however that ends."""

    def __init__(self) -> None:
        pipe = subprocess.PIPE
        self._child: Any = subprocess.Popen(
            [sys.executable, "-c", _CHILD, *sys.path], stdin=pipe, stdout=pipe
        )

    def run(
        self, base: str, path: Path, arguments: dict[str, Any], tell: Callable[[str, float], None]
    ) -> "Report":
        """Save a new model, and give its report. `arguments` are those of `teach`, and are emptied.

        Args:
            base: the name of the model to teach further, or "".
            tell: is called with each stage of the work, and the fraction that is done.
        """
        with self._child as child:
            try:
                pickle.dump((base, path, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
                child.stdin.flush()
                arguments.clear()
                while isinstance(answer := pickle.load(child.stdout), tuple):
                    tell(*answer)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                answer = f"teaching ended with status {child.wait()}; the memory may have run out"
        if isinstance(answer, str):
            raise IsmError(answer)
        return answer

    def cancel(self) -> None:
        """End the child, if it still runs."""
        self._child.kill()
        self._child.wait()


def _serve() -> None:
    """The child: it answers with tuples of progress, and then a report or an error."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if hasattr(os, "nice"):  # Before any thread starts, since each has a priority of its own.
        os.nice(_NICENESS)
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # Whatever a library prints must not land among the answers.

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    try:
        base, path, arguments = pickle.load(sys.stdin.buffer)
        threading.Thread(target=end_with_parent, daemon=True).start()
        model = ism_tracker.teach(
            base=load_model(base) if base else None,
            progress=lambda doing, done: pickle.dump((doing, done), answers),
            **arguments,
        )
        model.save(path)
        answer: Report | str = model.report
    except Exception as error:
        answer = str(error) if isinstance(error, IsmError | OSError) else repr(error)
    with contextlib.suppress(BrokenPipeError):
        pickle.dump(answer, answers)
