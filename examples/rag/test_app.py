import asyncio
import json
import os
from pathlib import Path

import pytest
import vcr
from app import handle
from openai import AsyncOpenAI

HISTORY = [
    {"role": "user", "content": "Hello, my order of three tins of sencha came today."},
    {"role": "assistant", "content": "Good to hear! How can I help with it?"},
]


def same_model(sent, recorded):
    """Match a request to its recorded reply by model only. The baseline checks the prompt."""
    assert json.loads(sent.body)["model"] == json.loads(recorded.body)["model"]


def without_headers(request):
    request.headers = {}
    return request


@pytest.fixture
def client():
    """A client whose replies come from cassette.yaml.

    To record again, delete that file and set RECORD=once, OPENAI_BASE_URL and OPENAI_API_KEY.
    """
    recorder = vcr.VCR(record_mode=os.environ.get("RECORD", "none"), before_record_request=without_headers)
    recorder.register_matcher("model", same_model)
    with recorder.use_cassette(Path(__file__).with_name("cassette.yaml"), match_on=["method", "model"]):
        yield AsyncOpenAI(
            base_url=os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1/v1"),
            api_key=os.environ.get("OPENAI_API_KEY", "none"),
        )


def test_return_question(client, context_snapshot):
    with context_snapshot():
        answer, topic = asyncio.run(handle(client, HISTORY, "Can I return the unopened tins?"))
    assert "30 days" in answer
    assert topic == "Returns"
