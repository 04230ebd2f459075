"""Text files, with errors that name the file and the line."""

import json
import math
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from ism_tracker.io.folders import PathLike, existing
from ism_tracker.types.errors import InputError, SettingError

MAX_BOXES = 5000
"""In one image of an annotation or result file."""
_MAX_BYTES = 2 * 10**9
_COMMENT, _PADDING = re.compile(r"(^|\s)#.*"), re.compile(r'[\s"]')
_DECIMAL_COMMA = re.compile(r"-?(?![1-9]\d{0,2},\d{3}$)\d*,\d+([eE][-+]?\d+)?")
_GROUPED_BY_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}(,\d+)?")


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file's name, or a place in it, in front of the errors of a block."""
    try:
        yield
    except (InputError, SettingError) as error:
        if str(error).startswith(str(place)):
            raise
        raise type(error)(f"{place}: {error}") from None


def read_bytes(path: PathLike) -> bytes:
    """A whole text file, unless it is over the limit."""
    file = existing(path)
    if file.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if file.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_BYTES // 10**9} GB for a text file")
    return file.read_bytes()


def read_lines(path: PathLike) -> list[tuple[int, str]]:
    """The number and the stripped text of each line of a UTF-8 file that is not blank."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    lines = map(str.strip, text.replace("\r\n", "\n").replace("\r", "\n").split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def read_json(path: PathLike) -> Any:
    """A JSON document."""
    try:
        return json.loads(read_bytes(path))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def read_yaml(path: PathLike) -> Any:
    """A YAML document, with every value as text, so that a label such as `no` or `007` survives."""
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
            keys = [key.value for key, _ in node.value]
            for index, key in enumerate(keys):
                if key in keys[:index]:
                    raise InputError(f"{path}: '{key}' is given twice")
            mapping = super().construct_mapping(node, deep)
            merged = mapping.pop("<<", [])
            for other in merged if isinstance(merged, list) else [merged]:
                mapping = {**other, **mapping}
            return mapping

    try:
        return yaml.load(read_bytes(path), Loader)
    except (yaml.YAMLError, RecursionError, TypeError) as error:
        cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"{path} is not valid YAML: {cause}") from None


def float_or_nan(value: Any) -> float:
    """NaN for whatever is no number."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def number(value: Any, what: str) -> float:
    """A finite number from a file, which may have been written as text."""
    parsed = math.nan if isinstance(value, bool) else float_or_nan(value)
    if not math.isfinite(parsed):
        raise InputError(f"{what} must be a number, not {value!r:.40}")
    return parsed


def read_rows(path: PathLike) -> list[tuple[int, list[str]]]:
    """The line number and cells of each row of a table of numbers, without `#` comments.

    Commas, semicolons, tabs or spaces may part the cells. Decimal commas become points, unless
    they could as well be parting thousands; `number` then refuses them.
    """
    lines = ((n, _COMMENT.sub("", line) if "#" in line else line) for n, line in read_lines(path))
    rows = [(index, cells) for index, line in lines if (cells := _split_cells(line))]
    with_comma = (cell for _, cells in rows if "," in "".join(cells) for cell in cells)
    if not any(_DECIMAL_COMMA.fullmatch(cell) for cell in with_comma):
        return rows
    for index, cells in rows:
        if grouped := [cell for cell in cells if _GROUPED_BY_POINT.fullmatch(cell)]:
            raise InputError(
                f"{path}, line {index}: {grouped[0]} is ambiguous among decimal commas; "
                "save the file without thousands separators"
            )
    return [(index, [cell.replace(",", ".") for cell in cells]) for index, cells in rows]


def _split_cells(line: str) -> list[str]:
    if ";" in line or ("\t" in line and not re.search(r",\s", line)):
        cells = re.split(r"[;\t]", line)
    elif "," not in line or (" " in line and re.search(r"\d +[-\d]", line)):
        cells = line.split()
    elif '"' in line:
        cells = re.findall(r'\s*("[^"]*"|[^,]*)\s*(?:,|$)', line)
    else:
        cells = line.split(",")
    if _PADDING.search(line):
        cells = [cell.strip().strip('"').strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
