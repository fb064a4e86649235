from hashlib import sha256

import pytest
from tiktoken_ext import openai_public

from ctxtrace.tokens.catalog import listings_of, window_row
from ctxtrace.tokens.count import _encoding, count, vocabulary_file
from ctxtrace.tokens.windows import windows_of


@pytest.mark.parametrize("name", ["o200k_base", "cl100k_base"])
def test_the_vocabulary_is_tiktokens_own(name, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda _, expected_hash: expected_hash)
    recipe, data = getattr(openai_public, name)(), vocabulary_file(name)
    assert sha256(data).hexdigest() == recipe["mergeable_ranks"]
    assert _encoding(name)._pat_str == recipe["pat_str"]
    assert list(map(int, data.split()[1::2])) == list(range(data.count(b"\n")))


@pytest.mark.parametrize("text", ["<|endoftext|>", " " * 1_000_000, "^" * 1_000_000, "a\ud83d"], ids=len)
def test_awkward_text_is_counted(text):
    assert count(text, "o200k_base") > 1


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("gpt-4o", 128_000),
        ("openai/GPT-4o", 128_000),
        ("models/gemini-2.5-flash", 1_048_576),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000),
        ("our-own-model", None),
    ],
)
def test_windows(model, window):
    assert ((listed := windows_of(model)) and listed.tokens) == window


@pytest.mark.parametrize(
    "model",
    ["gpt-4o-2024-08-06", "gpt-4o-mini", "o1", "o3-mini", "o4-mini", "claude-3-5-haiku-latest", "claude-opus-4-5"],
)  # fmt: skip
def test_a_common_models_row_agrees_with_genai_prices(model):
    assert window_row(model)["tokens"] == listings_of(model)[0].model.context_window
