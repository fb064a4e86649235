"""Canonical digests and the fingerprint. Test vectors pin both: no release may change them."""

import json
from collections.abc import Iterable
from hashlib import sha256

from ctxtrace.model import Json
from ctxtrace.providers.blocks import is_cache_point

_CACHE_MARKERS = {"cache_control", "prompt_cache_breakpoint"}
_CALL_IDS = {"call_id", "tool_call_id", "tool_use_id", "toolUseId", "approval_request_id"}
_IGNORED = _CACHE_MARKERS | _CALL_IDS
# The provider's own structure continues under these keys. Any other holds the application's data.
_BLOCKS = {"content", "parts", "output", "function"}
_CALLS = set(
    """tool_calls reasoning_details toolUse toolResult
    functionCall functionResponse toolCall toolResponse executableCode codeExecutionResult
    function_call function_response tool_call tool_response executable_code code_execution_result""".split()  # noqa: SIM905
)
_canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(part: str, value: Json) -> bytes:
    """Empty for a piece that is nothing but a cache marker."""
    if is_cache_point(value):
        return b""
    return sha256(_canonical_json([part, _canonical(value, part == "messages")]).encode()).digest()


def fingerprint(digests: Iterable[bytes]) -> str:
    return sha256(b"".join(digests)).hexdigest()


def _canonical(value: Json, is_providers: bool) -> Json:
    if isinstance(value, list):
        items = [_canonical(item, is_providers) for item in value if not is_cache_point(item)]
        return items[0] if len(items) == 1 and isinstance(items[0], str) else items
    if not isinstance(value, dict):
        return value
    kept = {
        key: _canonical(item, key in _CALLS) if key in _BLOCKS or key in _CALLS else item
        for key, item in value.items()
        if item is not None and key not in _IGNORED
    }
    if is_providers or _is_turn(value):  # elsewhere an "id" is an order's or a customer's
        kept.pop("id", None)
    # A string has to become a text block to carry a cache marker, so the two are one.
    is_text = kept.keys() == {"type", "text"} and kept["type"] in ("text", "input_text")
    return kept["text"] if is_text else kept


def _is_turn(value: dict[str, Json]) -> bool:
    kind = value.get("type")
    return (
        ("role" in value and not value.keys().isdisjoint(("content", "parts", "tool_calls")))
        or not _CALL_IDS.isdisjoint(value)
        or kind in ("function", "reasoning", "compaction")
        or (isinstance(kind, str) and kind.endswith(("tool_use", "_call")))
    )
