"""How a setting is declared, checked and listed.

A group of settings is a frozen dataclass that derives from `Settings`, with `setting(...)` for each
field. Command-line flags, ROS parameters and the reference in the docs all read `declarations()`.
"""

import dataclasses
import difflib
import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ism_tracker.types.errors import SettingError

Value = TypeVar("Value", bool, int, float, str)
Group = TypeVar("Group", bound="Settings")

_KINDS: dict[type, tuple[type, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
}


@dataclass(frozen=True)
class Declaration:
    """One setting. Its type is that of its default; `limits` are inclusive."""

    name: str
    default: bool | int | float | str
    help: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()

    def check(self, value: Any) -> Any:
        """The value in the setting's own type, or a SettingError that says what it may be."""
        kind: type = type(self.default)
        accepted, description = _KINDS[kind]
        if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
            raise SettingError(f"{self.name} must be {description}, not {value!r}")
        checked: Any = kind(value)
        low, high = self.limits or (-math.inf, math.inf)
        if kind in (int, float) and not low <= checked <= high:
            raise SettingError(f"{self.name} must lie between {low:g} and {high:g}, not {value}")
        if self.choices and checked not in self.choices:
            raise SettingError(
                f"{self.name} must be one of {', '.join(self.choices)}, not {value!r}"
            )
        return checked


def setting(
    default: Value,
    help: str,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
) -> Value:
    """Declare a field of a `Settings` dataclass."""
    metadata = {"help": help, "limits": limits, "choices": choices}
    return dataclasses.field(default=default, metadata=metadata)


def unknown_name(what: str, name: str, valid: Iterable[str]) -> SettingError:
    """The error for a misspelt name, with the nearest valid one."""
    nearest = difflib.get_close_matches(str(name), list(valid), n=1, cutoff=0)
    hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
    return SettingError(f"unknown {what} '{name}'{hint}")


@dataclass(frozen=True)
class Settings:
    """A group of settings, checked whenever one is made."""

    def __post_init__(self) -> None:
        for declared in self.declarations():
            object.__setattr__(self, declared.name, declared.check(getattr(self, declared.name)))

    @classmethod
    def declarations(cls) -> list[Declaration]:
        """Each setting of the group, in the order written."""
        fields: Any = dataclasses.fields(cls)
        return [Declaration(field.name, field.default, **field.metadata) for field in fields]

    def changed(self: Group, values: Mapping[str, Any]) -> Group:
        """A copy with other values, which may come straight from a user."""
        names = [declared.name for declared in self.declarations()]
        for name in values:
            if name not in names:
                raise unknown_name("setting", name, names)
        return dataclasses.replace(self, **values)
