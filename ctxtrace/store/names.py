"""The name of a trace file: `SLUG-HASH.PROCESS.jsonl`."""

import re
from hashlib import sha256
from pathlib import Path

from ctxtrace.values.encode import encode

LOST_SUFFIX = ".lost.jsonl"
"""Of an empty file that stands beside a trace whose own header could not be marked."""

_NAME = re.compile(r"([\w-]{1,40}-[0-9a-f]{8})\.[0-9a-f]{12}(\.lost)?\.jsonl(\.gz)?", re.IGNORECASE)


def stem_for(trace_id: str) -> str:
    """`SLUG-HASH`. The hash keeps apart ids that differ only in case or punctuation."""
    slug = re.sub(r"[^\w-]+", "_", trace_id)[:40].strip("_-") or "trace"
    return f"{slug}-{sha256(encode(trace_id)).hexdigest()[:8]}"


def stem_in(path: Path) -> str | None:
    """The `SLUG-HASH` of a file that is named like a trace."""
    found = _NAME.fullmatch(path.name)
    return found[1] if found else None
