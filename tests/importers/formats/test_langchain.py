import pytest
from importers.parcel import SHOWN
from importers.rebuilt import LOGS, opened, reported, shown

import ctxtrace

USE = {"type": "tool_use", "id": "c1", "name": "track", "input": {"id": 7}}
MESSAGES = [
    ("System", {"content": "You track parcels."}),
    ("Human", {"content": "Where is parcel 7?"}),
    ("AI", {"content": [USE], "tool_calls": [{"id": "c1", "name": "track", "args": {"id": 7}}]}),
    ("Tool", {"content": "In Leeds", "tool_call_id": "c1"}),
    ("AI", {"content": "It is in Leeds."}),
]
FORMS = [
    lambda kind, fields: {"type": kind.lower(), **fields},
    lambda kind, fields: {"type": kind.lower(), "data": fields},
    lambda kind, fields: {"lc": 1, "type": "constructor", "id": ["x", f"{kind}Message"], "kwargs": fields},
]


def test_a_reply_that_the_application_wrote_is_no_call():
    trace = ctxtrace.load(LOGS / "langchain" / "thread.json")
    assert (trace.id, reported(trace), trace.steps[1].model) == ("weather", [300, 330], "deepseek-chat")
    assert shown(trace.steps[1])[-3:] == ["tool_results: 哪天？", "history: 哪天？", "user: 明天"]
    assert trace.run.origin.lacks == ("system prompt", "tool definitions")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("path", ["", "messages", "checkpoint channel_values messages"])
def test_each_serialisation_is_the_same_conversation(form, path):
    record = [form(*message) for message in MESSAGES]
    for key in reversed(path.split()):
        record = {key: record}
    assert list(map(shown, opened(record).steps)) == [SHOWN[1:3], SHOWN[1:]]


def test_a_history_of_states_shows_what_was_trimmed():
    def state(step, texts):
        messages = [
            {"type": "ai" if text.isupper() else "human", "content": text, "id": text} for text in texts
        ]
        return {"values": {"messages": messages}, "metadata": {"thread_id": "t", "step": step}}

    trace = opened([state(3, "bBcC"), state(2, "aAbB"), state(1, "aA"), state(0, "")])
    assert ["".join(block.text for block in step.blocks) for step in trace.steps] == ["a", "aAb", "bBc"]
    assert not trace.run.problems
