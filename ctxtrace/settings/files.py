"""Settings from ctxtrace.toml, or from [tool.ctxtrace] in pyproject.toml."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from ctxtrace import folders
from ctxtrace.errors import CtxtraceError
from ctxtrace.settings.values import PRIVACY, Values, parse, tightened

_NAMES = ("ctxtrace.toml", "pyproject.toml")


def from_files(cwd: str) -> Values:
    """The settings of the file nearest to `cwd`, or else to where the program started.

    Privacy settings are the strictest of all the files met so far, so no change of directory loosens one.
    """
    try:
        here = _nearest(cwd)
    except CtxtraceError:
        folders.private.add(cwd)  # a bad file may be meant to hold privacy settings
        raise
    if here and PRIVACY & here[1].keys():
        folders.private.add(str(here[0]))
    at_start = [_nearest(folder) for folder in reversed(folders.started.paths) if folder != cwd]
    values = next((found[1] for found in (here, *at_start) if found), {})
    for _, earlier in filter(None, [*at_start, *map(_nearest, folders.private.paths)]):
        values = tightened(values, earlier)
    return values


def _nearest(start: str) -> tuple[Path, Values] | None:
    """The folder and the settings of the first file that has any, looking upwards."""
    for folder in (Path(start), *Path(start).parents):
        for name in _NAMES:
            if (table := _table(folder / name)) is not None:
                values = parse(table, str(folder / name))
                if "dir" in values:
                    values["dir"] = folder / values["dir"]
                return folder, values
    return None


def _table(path: Path) -> Mapping[str, object] | None:
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises under a folder that we may not enter
        return None
    import tomllib

    own = path.name == "ctxtrace.toml"
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        document = tomllib.loads(text) if own or "ctxtrace" in text else {}
    except UnicodeDecodeError as error:
        raise CtxtraceError(f"{path} is not UTF-8 or UTF-16 text: {error}. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise CtxtraceError(f"{path} cannot be read as TOML: {error}") from None
    match document:
        case {"tool": {"ctxtrace": dict(table)}}:
            return table
    return document if own else None
