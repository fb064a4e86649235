"""Token counts that are not written as plain whole numbers."""

import re
from pathlib import Path

import pytest
from support import ROOT

import ctxtrace

INPUT_KEYS = {
    "adk/parcel.session.json": "promptTokenCount",
    "atif/trajectory.json": "prompt_tokens",
    "claude-code/cart-total.jsonl": "input_tokens",
    "cline/1772442000000/api_conversation_history.json": "prompt",
    "codex/rollout-slow-build.jsonl": "input_tokens",
    "gemini-cli/session-cart.jsonl": "input",
    "inspect/parcels.json": "input_tokens",
    "kimi-code/wire.jsonl": "inputOther",
    "langchain/thread.json": "input_tokens|prompt_tokens",
    "langfuse/parcel.json": "input|promptTokens",
    "message-list/stored-completion.json": "prompt_tokens",
    "mini-swe-agent/bom.traj.json": "prompt_tokens",
    "mlflow/parcel.json": "input_tokens",
    "opencode/ses_cart.json": "input",
    "openhands/parcel/gpt-4o-999.json": "prompt_tokens",
    "pi/pi-cart.jsonl": "input",
    "qwen-code/qwen-cart.jsonl": "promptTokenCount",
    "request-log/proxy.jsonl": "input_tokens",
    "vcrpy/test_parcel.json": "prompt_tokens",
    "vscode-chat/port.jsonl": "promptTokens",
}


def opened(log, spelling, keys=None):
    """The steps and the warnings of a fixture with each input count respelt, also inside JSON strings."""

    def respelt(found):
        return f"{found['key']}{spelling.format(found['count'])}".replace("'", found["quote"])

    pattern = rf'(?P<key>(?P<quote>\\*")(?:{keys or INPUT_KEYS[log]})\\*": ?)(?P<count>[1-9]\d*)'
    text, changes = re.subn(pattern, respelt, (ROOT / "fixtures/logs" / log).read_text("utf-8"))
    assert changes
    Path("log").write_text(text, "utf-8")
    traces = ctxtrace.load_all("log")
    warnings = [problem for trace in traces for problem in trace.run.problems if "no number" in problem]
    return [step for trace in traces for step in trace.steps], warnings


@pytest.mark.parametrize("log", INPUT_KEYS)
def test_a_count_is_read_however_it_is_spelt_and_estimated_if_it_is_no_number(log):
    clean, _ = opened(log, "{}")
    for spelling in ("'{}'", "{}.0"):
        steps, warnings = opened(log, spelling)
        assert ([step.answer.usage for step in steps], warnings) == ([s.answer.usage for s in clean], [])
    for spelling in ("'n/a'", "NaN"):
        steps, warnings = opened(log, spelling)
        assert [step.fingerprint for step in steps] == [step.fingerprint for step in clean]
        assert not any(step.answer.usage for step in steps)
        assert len(warnings) == len(set(warnings)) > 0


@pytest.mark.parametrize("tool", ["claude-code", "cline", "inspect", "kimi-code", "opencode", "pi"])
def test_the_cached_tokens_do_not_pass_for_an_input_that_is_null(tool):
    steps, warnings = opened(next(log for log in INPUT_KEYS if log.startswith(tool)), "null")
    assert warnings
    assert not any(step.answer.usage for step in steps)


@pytest.mark.parametrize("spelling", ["'{}'", "{}.0"])
def test_a_window_and_a_rollback_are_read_however_they_are_spelt(spelling):
    log, keys = "codex/rollout-slow-build.jsonl", "model_context_window|num_turns"
    (steps, _), (clean, _) = opened(log, spelling, keys), opened(log, "{}", keys)
    assert steps[0].declared.window == 258_400
    assert [step.fingerprint for step in steps] == [step.fingerprint for step in clean]
