"""Names the file that holds a test's baseline."""

import re
import unicodedata
from hashlib import sha256
from pathlib import Path

import pytest

from ctxtrace.testing import FOLDER

_MAX_NAME_BYTES = 100
"""A file name is cut to this length, which leaves room for the folders within Windows' limit on a path."""


def baseline_path(test: pytest.Item, block: str) -> Path:
    """The baseline's file for a test's block, such as `__contexts__/test_app/TestCart.test_add-eu+pay.json`.

    That is the block "pay" of `TestCart::test_add[eu]`. A name that had to be changed or cut to suit every
    file system ends in a digest of the original, so that two names never share a file.
    """
    classes = "".join(f"{name}." for name in class_names(test))
    function, bracket, case = test.name.partition("[")
    parts = [("", function)]
    if bracket:
        parts.append(("-", case.removesuffix("]")))
    if block:
        parts.append(("+", block))
    stem = classes + "".join(sign + _portable(name) for sign, name in parts)
    stem = stem.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    if stem != classes + "".join(sign + name for sign, name in parts):
        stem += "~" + sha256(ascii((classes, parts)).encode()).hexdigest()[:8]
    return test.path.parent / FOLDER / test.path.stem / f"{stem}.json"


def class_names(test: pytest.Item) -> list[str]:
    """The classes that a test is in, outermost first."""
    return [node.name for node in test.listchain() if isinstance(node, pytest.Class)]


def _portable(name: str) -> str:
    """A name in a form that every file system keeps as it is: "Order 42/EU" gives "order_42_eu"."""
    # In a test's id, pytest writes "茶" as "\u8336".
    name = re.sub(r"\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), name)
    return re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFKD", name).casefold())
