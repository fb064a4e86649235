from datetime import UTC, datetime

import genai_prices
import pytest

from ctxtrace import configure
from ctxtrace.analysis.metrics.cost import Bill
from ctxtrace.model import Billing, Usage
from ctxtrace.tokens.prices import prices_of

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def per_million(model, time=0):
    return (prices := prices_of(model, time, Usage(1000), Billing())) and [
        round(price * 1e6, 6) for price in prices[:4]
    ]


@pytest.mark.parametrize("prompt", [10_000, 200_000, 200_001])
@pytest.mark.parametrize("when", [NOON, NOON.replace(hour=20), NOON.replace(year=2025)])
@pytest.mark.parametrize(
    ("name", "model", "provider"),
    [
        ("GPT-4o", "gpt-4o", "openai"),
        ("my-proxy/o3", "o3", "openai"),
        ("claude-sonnet-4-5", "claude-sonnet-4-5", "anthropic"),
        ("models/gemini-2.5-pro", "gemini-2.5-pro", "google"),
        ("deepseek-chat", "deepseek-chat", "deepseek"),
        ("groq/llama-3.3-70b-versatile", "llama-3.3-70b-versatile", "groq"),
        (*["us.anthropic.claude-haiku-4-5-20251001-v1:0"] * 2, "aws"),
    ],
)
def test_a_bill_agrees_with_genai_prices(name, model, provider, when, prompt):
    usage = genai_prices.Usage(
        input_tokens=prompt, cache_read_tokens=6000, cache_write_tokens=1000, output_tokens=300
    )
    theirs = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=when)
    ours = Bill(Usage(prompt, 6000, 1000, 300), prices_of(name, when.timestamp(), Usage(prompt), Billing()))
    assert ours.total == pytest.approx(float(theirs.total_price))


@pytest.mark.parametrize("time", [0, -1, 1e30, float("nan")])
def test_a_call_without_a_time_gets_the_newest_prices(time):
    assert per_million("o3", time) == per_million("o3", NOON.timestamp()) != per_million("o3", 1)


@pytest.mark.parametrize("model", ["our-own", "meta-llama/llama-3.3-70b-instruct"])
def test_unlisted_or_priced_differently_by_each_host_is_unknown(model):
    assert per_million(model) is None


def test_each_price_in_the_settings_replaces_the_listed_one():
    listed = per_million("gpt-4o")
    configure(models={"GPT-4o": {"output": 0}, "ours": {"input": 1, "output": 2}, "half": {"input": 1}})
    assert per_million("openai/gpt-4o") == [*listed[:3], 0]
    assert (per_million("ours"), per_million("half")) == ([1, 1, 1, 2], None)
