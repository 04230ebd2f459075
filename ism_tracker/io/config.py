"""Settings from YAML: plain sections, or a ROS parameter file, so one preset serves both."""

import difflib
import logging
import pkgutil
import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from ism_tracker import settings
from ism_tracker.io.folders import PathLike
from ism_tracker.io.text import naming, read_yaml
from ism_tracker.settings.declaration import Declaration, Settings, unknown_name
from ism_tracker.types.errors import SettingError

logger = logging.getLogger(__name__)

_PARAMETERS = "ros__parameters"
_ROS_OWN = {"use_sim_time", "qos_overrides", "start_type_description_service"}
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MISSPELT = 0.8


def read_config(path: PathLike, groups: Mapping[str, type[Settings]]) -> dict[str, dict[str, Any]]:
    """The checked values that a file gives for each group, such as {"tracker": TrackerSettings}.

    Sections for the package's other groups and for other nodes are passed over.
    """
    document = read_yaml(path) or {}
    with naming(path):
        if not isinstance(document, dict):
            raise SettingError(f"expected sections such as '{next(iter(groups))}:'")
        declared = _declared_names()
        for name, group in groups.items():
            declared.setdefault(name, set()).update(one.name for one in group.declarations())
        general: dict[str, Any] = {}
        own: dict[str, dict[str, Any]] = {name: {} for name in groups}
        for name, values, for_ros in _sections(document, declared):
            if name in groups:
                _add_own(own[name], values, groups[name], declared, for_ros)
            elif name == "*":
                _check_general(values, declared, for_ros)
                general.update(values)
            elif name not in declared and (not for_ros or _resembles(name, groups)):
                raise unknown_name("section", name, groups if for_ros else declared)
        return {name: _checked({**general, **own[name]}, group) for name, group in groups.items()}


def _declared_names() -> dict[str, set[str]]:
    """The names of the settings in each module of `settings`."""
    names: dict[str, set[str]] = {}
    for found in pkgutil.iter_modules(settings.__path__):
        for member in vars(import_module(f"{settings.__name__}.{found.name}")).values():
            if isinstance(member, type) and issubclass(member, Settings) and member is not Settings:
                names.setdefault(found.name, set()).update(
                    one.name for one in member.declarations()
                )
    return names


def _sections(
    document: dict[str, Any], declared: Mapping[str, set[str]]
) -> Iterator[tuple[str, dict[str, Any], bool]]:
    """Each section's name ("*" for all), its values, and whether it is a node's parameters."""
    for key, body in document.items():
        name = key.strip().rstrip("/").rpartition("/")[2].replace("**", "*")
        if isinstance(body, dict) and _PARAMETERS in body:
            for stray in body.keys() - {_PARAMETERS}:
                raise SettingError(f"'{stray}' must be indented under {_PARAMETERS}")
            if not isinstance(body[_PARAMETERS] or {}, dict):
                raise SettingError(f"{_PARAMETERS} of {key} must hold 'name: value' lines")
            yield name, body[_PARAMETERS] or {}, True
        elif isinstance(body, dict) and _holds_nodes(body):
            yield from _sections(body, declared)
        elif isinstance(body, dict) or (name in declared and not body):
            yield name, body or {}, False
        else:
            yield "*", {key: body}, False


def _holds_nodes(namespace: dict[str, Any]) -> bool:
    return any(
        isinstance(body, dict) and (_PARAMETERS in body or _holds_nodes(body))
        for body in namespace.values()
    )


def _add_own(
    found: dict[str, Any],
    values: Mapping[str, Any],
    group: type[Settings],
    declared: Mapping[str, set[str]],
    for_ros: bool,
) -> None:
    names = {one.name for one in group.declarations()}
    passed_over = declared.get("nodes", set()) | _ROS_OWN if for_ros else set()
    for key, value in values.items():
        if key.partition(".")[0] not in names | passed_over:
            raise unknown_name("setting", key, names | passed_over)
        if key in names and found.setdefault(key, value) != value:
            raise SettingError(f"{key} is {found[key]} in one section and {value} in another")


def _check_general(
    values: Mapping[str, Any], declared: Mapping[str, set[str]], for_ros: bool
) -> None:
    known = _ROS_OWN.union(*declared.values())
    for key in values.keys() - known:
        if not for_ros or _resembles(key, known):
            raise unknown_name("setting", key, known)
        logger.warning("Passing over the parameter '%s', which is none of ours", key)


def _resembles(name: str, known: Mapping[str, Any] | set[str]) -> bool:
    return bool(difflib.get_close_matches(name.lower(), list(known), 1, _MISSPELT))


def _checked(values: Mapping[str, Any], group: type[Settings]) -> dict[str, Any]:
    return {
        declared.name: declared.check(typed(values[declared.name], declared))
        for declared in group.declarations()
        if declared.name in values
    }


def typed(text: Any, declared: Declaration) -> Any:
    """The value as its setting's type. What is not of that type is left for `check` to refuse."""
    if not isinstance(text, str):
        return text
    text = text.strip()
    if isinstance(declared.default, bool):
        return _TRUTHS.get(text.lower(), text)
    if isinstance(declared.default, str) or not re.fullmatch(
        r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text
    ):
        return text
    value = float(text)
    return int(value) if value.is_integer() else value
