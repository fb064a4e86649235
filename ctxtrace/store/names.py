"""Makes and recognises the name of a trace file: `SLUG-HASH.PROCESS.jsonl`."""

import os
import re
from hashlib import sha256
from pathlib import Path

from ctxtrace.patterns import lazy_pattern
from ctxtrace.values.encode import encode

LOST_SUFFIX = ".lost.jsonl"
"""The suffix of an empty file that says that a trace lost a call, if its own header could not be marked."""
RESENT_FOLDER = "ctxtrace-resent"
"""The subfolder for the calls of `rerun` and `why`. Their contexts are changed on purpose, so they are found
by id, but are never part of the folder's runs or its newest one."""

_NAME = lazy_pattern(r"([\w-]{1,40}-[0-9a-f]{8})\.[0-9a-f]{12}(\.lost)?\.jsonl(\.gz)?", re.IGNORECASE)
"""`order-42-90140eb1.4ba8a2176106.jsonl`, perhaps with `.lost` or `.gz`. The first group is the stem."""


def stem_for(trace_id: str) -> str:
    """The `SLUG-HASH` for a trace id. The hash keeps apart ids that differ only in case or punctuation."""
    slug = re.sub(r"[^\w-]+", "_", trace_id)[:40].strip("_-") or "trace"
    return f"{slug}-{sha256(encode(trace_id)).hexdigest()[:8]}"


def stem_in(path: Path | str) -> str | None:
    """The `SLUG-HASH` of a file that is named like a trace, or None for any other name."""
    match = _NAME.fullmatch(os.path.basename(path))  # noqa: PTH119 - no `Path` need be made
    return match[1] if match else None
