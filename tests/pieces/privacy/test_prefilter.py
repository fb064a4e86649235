import json

from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.pieces.privacy.secrets.prefilter import finders_for

USAGE = {"prompt_tokens": 370, "prompt_tokens_details": {"cached_tokens": 0}, "totalTokenCount": 9}


def test_token_counts_are_no_clue():
    assert finders_for(json.dumps(USAGE).lower().encode()) == []


def test_a_token_beside_the_counts_is_masked():
    value = {"usage": USAGE, "content": json.dumps({"access_tokens": "8fK2mQ9xL4vB7nR1tY6wZ3cD"})}
    assert masked(value) == {"usage": USAGE, "content": '{"access_tokens": "[masked:token]"}'}
