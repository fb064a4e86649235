"""Computes each piece's digest and a context's fingerprint, as docs/trace-format.md specifies them.

No release may change either. The providers' keys are spelled out here on purpose, and not taken from
`providers/`: test vectors pin these tables, so no change to a provider can move a fingerprint.
"""

import json
from collections.abc import Iterable
from hashlib import sha256

from ctxtrace.model import Json
from ctxtrace.providers.blocks import is_cache_point

_CACHE_MARKERS = {"cache_control", "prompt_cache_breakpoint"}
_CALL_IDS = {"call_id", "tool_call_id", "tool_use_id", "toolUseId", "approval_request_id"}
_IGNORED = _CACHE_MARKERS | _CALL_IDS
_BLOCKS = {"content", "parts", "output", "function"}
"""Keys under which the provider's structure continues, but an `id` may be the application's."""
_CALLS = set(
    """tool_calls reasoning_details toolUse toolResult
    functionCall functionResponse toolCall toolResponse executableCode codeExecutionResult
    function_call function_response tool_call tool_response executable_code code_execution_result""".split()  # noqa: SIM905
)
"""Keys under which an `id` is the provider's too. A key in neither table holds the application's data."""
_canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(part: str, value: Json) -> bytes:
    """The SHA-256 of a piece in canonical form, with its part's name. Empty for a bare cache point."""
    if is_cache_point(value):
        return b""
    return sha256(_canonical_json([part, _canonical(value, part == "messages")]).encode()).digest()


def fingerprint(digests: Iterable[bytes]) -> str:
    """The fingerprint of a context, from its pieces' digests in order."""
    return sha256(b"".join(digests)).hexdigest()


def _canonical(value: Json, is_provider_data: bool) -> Json:
    """The value without what does not count: nulls, cache markers, call ids and the provider's other ids."""
    if isinstance(value, list):
        items = [_canonical(item, is_provider_data) for item in value if not is_cache_point(item)]
        return items[0] if len(items) == 1 and isinstance(items[0], str) else items
    if not isinstance(value, dict):
        return value
    kept = {
        key: _canonical(item, key in _CALLS) if key in _BLOCKS or key in _CALLS else item
        for key, item in value.items()
        if item is not None and key not in _IGNORED
    }
    if is_provider_data or _is_turn(value):  # elsewhere an "id" is an order's or a customer's
        kept.pop("id", None)
    # A string has to become a text block to carry a cache marker, so both forms count as the same.
    is_text = kept.keys() == {"type", "text"} and kept["type"] in ("text", "input_text")
    return kept["text"] if is_text else kept


def _is_turn(value: dict[str, Json]) -> bool:
    """Whether an object looks like a provider's message, tool call, tool result or reasoning item."""
    kind = value.get("type")
    return (
        ("role" in value and not value.keys().isdisjoint(("content", "parts", "tool_calls")))
        or not _CALL_IDS.isdisjoint(value)
        or kind in ("function", "reasoning", "compaction")
        or (isinstance(kind, str) and kind.endswith(("tool_use", "_call")))
    )
