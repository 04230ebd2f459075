"""Errors that are the user's to fix. Each message is one line that names the cause."""

import math
import numbers
from typing import Any


class IsmError(Exception):
    """Anything that a command reports in one line, and a node logs and survives."""


class InputError(IsmError, ValueError):
    """A file, frame or argument that cannot be used."""


class SettingError(IsmError, ValueError):
    """An unknown setting, or a value that it cannot take."""


class ModelError(IsmError):
    """A model file that is missing, damaged or too new."""


class WeightsError(IsmError):
    """The pretrained network of the `deep` front end cannot be had, or is not the right one."""


class MissingExtraError(IsmError):
    """A feature whose optional libraries are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra: "
            f'run pip install ".[{extra}]" in the checkout (with ROS, see docs/robot.md)'
        )


def expect(value: object, kind: Any, rule: str) -> None:
    """Raise unless a caller's value is of a type. `rule` reads like "a label must be text"."""
    if not isinstance(value, kind):
        raise InputError(f"{rule}, not {type(value).__name__}")


def as_number(value: Any, what: str) -> float:
    """A caller's number of any type as a Python float."""
    try:
        return float(None if isinstance(value, str | bytes) else value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a number, not {value!r:.60}") from None


def as_stamp(stamp: Any) -> float:
    """A caller's seconds as a Python float."""
    if not isinstance(stamp, numbers.Real) or not math.isfinite(stamp):
        raise InputError(f"a stamp must be a finite number of seconds, not {stamp!r}")
    return float(stamp)
