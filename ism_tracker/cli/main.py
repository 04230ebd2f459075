"""Finds the commands, runs one, and turns errors into one line."""

import argparse
import io
import logging
import os
import pkgutil
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from ism_tracker import __version__
from ism_tracker.cli import commands
from ism_tracker.types.errors import IsmError

INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    """The parser of the whole command line."""
    parser = argparse.ArgumentParser(
        prog="ism-tracker",
        description="Teach an object from a few examples, then detect and track it on a CPU.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    _add_commands(parser, commands)
    return parser


def _add_commands(parser: argparse.ArgumentParser, package: ModuleType) -> None:
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(package.__path__):
        module = import_module(f"{package.__name__}.{found.name}")
        text = module.__doc__ or ""
        command = subparsers.add_parser(found.name, help=text.partition("\n")[0], description=text)
        if found.ispkg:
            _add_commands(command, module)
        else:
            module.add_arguments(command)
            command.set_defaults(run=module.run)


@contextmanager
def _ending_in_order() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that no unfinished file stays."""
    command, report = os.getpid(), sys.unraisablehook

    def end(number: int, _: object) -> None:
        if os.getpid() != command:  # A forked worker has nothing to clear away.
            os._exit(128 + number)
        signal.signal(number, signal.SIG_IGN)
        raise SystemExit(128 + number)

    def repeat(ignored: Any) -> None:
        """Python drops an exception that a finaliser raises, so the signal must come again."""
        if ignored.exc_type is SystemExit and ignored.exc_value.code in [128 + n for n in numbers]:
            signal.signal(number := ignored.exc_value.code - 128, end)
            threading.Timer(0.05, os.kill, (command, number)).start()
        else:
            report(ignored)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [one for one in numbers if is_main and signal.getsignal(one) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, end)
    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = report
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    # colcon's script names pip's packages, which the `pkg_resources` of old libraries would demand.
    vars(sys.modules["__main__"]).pop("__requires__", None)
    # NumPy reads this as it loads; parallel.py says why.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file name need not be valid text.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", module="PIL")  # It reads headers only, and frets over EXIF.
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ism_tracker").setLevel(logging.INFO)
    try:
        with _ending_in_order():
            arguments.run(arguments)
    except BrokenPipeError:
        # Python flushes standard output once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (IsmError, OSError) as error:
        print(f"ism-tracker: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
