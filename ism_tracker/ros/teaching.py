"""Teaches in a child process, which can be cancelled, and whose memory goes back when it ends."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ism_tracker.types.errors import IsmError

_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


class TeachingProcess:
    """One call of `teach`. The child ends with its parent, however that ends."""

    def __init__(self) -> None:
        pipe = subprocess.PIPE
        self._child: Any = subprocess.Popen(
            [sys.executable, "-c", _CHILD, *sys.path], stdin=pipe, stdout=pipe
        )

    def run(
        self, base: str, path: Path, arguments: dict[str, Any], tell: Callable[[str, float], None]
    ) -> list[str]:
        """Save a new model, and give its labels. `arguments` are those of `teach`, and are emptied.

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
    """The child: it answers with tuples of progress, and then a list of labels or an error."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # Whatever a library prints must not land among the answers.

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    try:
        base, path, arguments = pickle.load(sys.stdin.buffer)
        threading.Thread(target=end_with_parent, daemon=True).start()
        from ism_tracker import teach
        from ism_tracker.ros.parameters import load_model

        model = teach(
            base=load_model(base) if base else None,
            progress=lambda doing, done: pickle.dump((doing, done), answers),
            **arguments,
        )
        model.save(path)
        answer: list[str] | str = list(model.labels)
    except Exception as error:
        answer = str(error) if isinstance(error, IsmError | OSError) else repr(error)
    with contextlib.suppress(BrokenPipeError):
        pickle.dump(answer, answers)
