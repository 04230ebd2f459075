"""A launch's arguments and parameter file, checked once, before any node starts."""

import difflib
import posixpath
import re
import sys
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ism_tracker.io.config import typed
from ism_tracker.io.text import read_yaml
from ism_tracker.settings.declaration import Declaration, unknown_name
from ism_tracker.settings.nodes import DEMO_MODEL, ROS_PARAMETERS, STAGES
from ism_tracker.types.errors import SettingError

PACKAGE = "ism_tracker"
SETTINGS = {
    node: {each.name: each for group in groups for each in group.declarations()}
    for node, groups in STAGES.items()
}
"""Each node's settings, by name."""

_LAUNCHS_OWN = re.compile(r"ros_\w+|global_params|launch-prefix.*|emulate_tty|sig\w+_timeout")
_MISSPELT = 0.8
_PARAMETERS = "ros__parameters"


class Arguments:
    """The values of one launch file's arguments. An empty one is not given.

    Arguments are one table for a whole launch. If another file includes ours, a name that we do not
    know may be that file's, and so may `model`: those are named and passed over, not refused.

    Args:
        table: all launch configurations in scope.
        declared: the file's arguments, but for the nodes' settings.
        file: the launch file's path.

    Attributes:
        notes: what was passed over, for the log.
        model: its absolute path, the demo's name, or "".
    """

    def __init__(self, table: Mapping[str, Any], declared: list[Declaration], file: str) -> None:
        self._table = {name: text for name, text in table.items() if isinstance(text, str) and text}
        self._declared = {each.name: each for each in declared}
        self._is_included = not _is_on_command_line(Path(file))
        self.notes: list[str] = []
        self._check_names()
        self.model = self._model()
        self._sections = list(_sections(read_yaml(self.path("params_file")) or {}))

    def __getitem__(self, name: str) -> Any:
        """An argument's value in its own type; its default if it is empty."""
        declared = self._declared[name]
        return self.checked(declared, self._table[name]) if name in self else declared.default

    def __contains__(self, name: str) -> bool:
        return name in self._table

    def path(self, name: str) -> str:
        """An argument that names a file, made absolute. The shell leaves `~` alone after `:=`."""
        return existing_path(name, self[name])

    def resolved(self, name: str) -> str:
        """A topic's or a node's full name, in the launch's namespace."""
        return posixpath.join("/", self._table.get("ros_namespace", ""), self["namespace"], name)

    def prefixed(self, node: str) -> dict[str, str]:
        """The arguments of the form `node.name:=text`."""
        pairs = ((*name.partition("."), text) for name, text in self._table.items())
        return {name: text for owner, _, name, text in pairs if owner == node and name}

    def from_file(self, node: str) -> dict[str, Any]:
        """What the parameter file gives a node, with each value as text."""
        sections = (values for pattern, values in self._sections if self._matches(pattern, node))
        return {name: value for values in sections for name, value in values.items()}

    def settings(self, node: str) -> dict[str, Any]:
        """A node's values: the file's, then `name:=`, then `node.name:=`. `model` is left out."""
        known = SETTINGS[node]
        self._check_sections(node)
        for name in self.prefixed(node).keys() - known.keys():
            raise unknown_name(f"setting of the {node}", name, known)
        general = {name: text for name, text in self._table.items() if name != "model"}
        given = self.from_file(node) | general | self.prefixed(node)
        return {name: self.checked(known[name], given[name]) for name in known if name in given}

    def note_unused(self, nodes: list[str]) -> None:
        """Name each setting that is given, though no node that has it is started."""
        for name in self._table.keys() - self._declared.keys():
            owners = [n for n in SETTINGS if name in SETTINGS[n] or name.startswith(f"{n}.")]
            if owners and not set(owners) & set(nodes):
                self.notes.append(f"{name}:= has no effect without the {owners[0]}; see nodes:=")

    def checked(self, declared: Declaration, text: Any) -> Any:
        """Text as a setting's type, or one refusal."""
        try:
            return declared.check(typed(text, declared))
        except SettingError as error:
            cure = ". If it is the including file's, include this one in a GroupAction with "
            hint = cure + "forwarding=False" if self._is_included else ""
            raise SettingError(f"{error}{hint}") from None

    def _check_names(self) -> None:
        known = {*self._declared, *(name for names in SETTINGS.values() for name in names)}
        nodes = [*SETTINGS, *["camera"] * ("driver" in self._declared)]
        for name in sorted(self._table.keys() - known):
            if _LAUNCHS_OWN.fullmatch(name) or ("." in name and name.partition(".")[0] in nodes):
                continue
            error = unknown_name("argument", name, known)
            if not self._is_included:
                raise error
            if difflib.get_close_matches(name.lower(), known, 1, _MISSPELT):
                self.notes.append(f"passed over: {error}")

    def _model(self) -> str:
        name = self["model"]
        if name in ("", DEMO_MODEL):
            return name
        is_ours = name.endswith(".ism") or zipfile.is_zipfile(Path(name).expanduser())
        if self._is_included and not is_ours:
            self.notes.append(f"passed over: model:={name}, which is no model of {PACKAGE}")
            return ""
        return self.path("model")

    def _check_sections(self, node: str) -> None:
        known, file = SETTINGS[node], self["params_file"]
        named = [(pattern, values) for pattern, values in self._sections if pattern[-1] == node]
        for pattern, values in named:
            for name in values if self._matches(pattern, node) else ():
                if name not in known and name.partition(".")[0] not in ROS_PARAMETERS:
                    raise SettingError(f"{file}: {unknown_name(f'{node} setting', name, known)}")
        if named and not any(self._matches(pattern, node) for pattern, _ in named):
            self.notes.append(f"{file} has no section for {self.resolved(node)}; try /**/{node}")
        for pattern, _ in self._sections:
            if pattern[-1] != node and difflib.get_close_matches(pattern[-1], [node], 1, _MISSPELT):
                self.notes.append(f"{file}: passed over '{pattern[-1]}'; did you mean '{node}'?")

    def _matches(self, pattern: list[str], node: str) -> bool:
        """As ROS matches them: `*` stands for one part of a name, and `**` for any number."""
        wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
        expression = "".join(wildcards.get(part, "/" + re.escape(part)) for part in pattern)
        return bool(re.fullmatch(expression, self.resolved(node)))


def existing_path(name: str, text: str) -> str:
    """The absolute path that the argument of some name holds."""
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise SettingError(f"{name}:={text} does not name a file")
    return str(path.absolute())


def _sections(document: Any, above: str = "") -> Iterator[tuple[list[str], dict[str, Any]]]:
    """Each node pattern of a ROS parameter file, in parts, with its values."""
    for key, body in document.items() if isinstance(document, dict) else [("", "")]:
        if not isinstance(body, dict) or (key == _PARAMETERS and not above):
            raise SettingError(
                f"params_file: each value must stand under a node's name and {_PARAMETERS}; "
                f"see '{key}'"
            )
        if key == _PARAMETERS:
            yield [part for part in above.split("/") if part] or [""], body
        else:
            yield from _sections(body, f"{above}/{key}")


def _is_on_command_line(file: Path) -> bool:
    """Whether `ros2 launch` was asked for this very file, by package and name or by its path."""
    return any(
        Path(word).name == file.name
        and (before == PACKAGE or Path(word).resolve() == file.resolve())
        for before, word in zip(sys.argv, sys.argv[1:], strict=False)
    )
