"""What a reply of the Responses API says about its tokens and its bill."""

from ctxtrace.model import Billing, Json
from ctxtrace.providers import blocks
from ctxtrace.providers.counts import CountNames, figure, label, usage_of
from ctxtrace.providers.provider import Output

_COUNTS = CountNames(
    "input_tokens",
    "output_tokens",
    "input_tokens_details.cached_tokens input_tokens_details.cache_read_input_tokens",
    "input_tokens_details.cache_write_tokens",
)
_FREE_ACTIONS = ("open_page", "find", "find_in_page")
"""What a web search call may do without a fee."""


def read_output(body: Json) -> Output | None:
    match body:
        case {"output": list()} | {"object": "response"}:
            counts = body.get("usage")
        case _:
            return None
    # No provider sends this figure. It comes from the importers, which write replies in this format.
    usage = usage_of(
        counts, _COUNTS, cache_write_1h=figure(counts, "input_tokens_details.cache_write_1h_tokens")
    )
    billing = Billing(tier=label(body.get("service_tier")))
    for item in blocks.objects_in(body.get("output")):
        match item:
            case {"status": "failed"}:
                pass
            case {"type": "web_search_call", "action": {"type": str(action)}} if action in _FREE_ACTIONS:
                pass
            case {"type": "web_search_call"}:
                billing.web_searches += 1
            case {"type": "file_search_call"}:
                billing.file_searches += 1
    return Output(body.get("output"), usage, billing, sums_rounds=body.get("object") == "response")
