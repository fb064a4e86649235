"""A plain list of messages or an object that holds one: one conversation, or one a line."""

from collections.abc import Iterator

from ctxtrace.importers.builder import Calls
from ctxtrace.importers.conversation import Conversation, Turn, by_model, lacking
from ctxtrace.importers.fields import first, listed, usage_in
from ctxtrace.importers.log import Log
from ctxtrace.importers.messages import holds_messages, is_message, plain
from ctxtrace.model import Json, Run

FORMAT = "message-list"
_LISTS = "messages", "contents", "input", "history", "chat_history", "conversation", "items", "data"


def recognises(record: Json) -> bool:
    return is_message(record) or bool(_messages(record))


def runs(log: Log) -> Iterator[Run]:
    made: list[Run] = []
    talk, setup, model = None, None, None
    for record in _conversations(log):
        with log.tolerating():
            turns = _turns(record)
            system = first(record, "system instructions systemInstruction system_instruction system_prompt")
            tools = listed(first(record, "tools functions toolConfig.tools"))
            # A list that is saved again as it grows is still one conversation.
            if not (talk and setup == (system, tools) and talk.leads_to(turns)):
                if talk and talk.waiting:
                    talk.call(model=model)
                whole = first(record, "choices")
                lacks = () if whole else lacking([turn.message for turn in turns], system, tools)
                calls = Calls(log.stem, FORMAT, exact=False, lacks=lacks)
                made.append(calls.run)
                talk, setup = Conversation(calls, _labels(record), system, tools), (system, tools)
            model = first(record, "model modelId")
            talk.grow_to(turns)
    if talk and talk.waiting:
        talk.call(model=model)
    for number, run in enumerate(made, 1):
        run.id += f"-{number}" if len(made) > 1 else ""
        yield run


def _messages(record: Json) -> list[Json]:
    lists = map(record.get, _LISTS) if isinstance(record, dict) else [record]
    return next(filter(holds_messages, lists), None) or []


def _labels(record: Json) -> Json:
    """Not the nested ones: a proxy keeps the request's headers there."""
    labels = first(record, "metadata")
    pairs = labels.items() if isinstance(labels, dict) else ()
    return {key: value for key, value in pairs if not isinstance(value, dict | list)}


def _conversations(log: Log) -> Iterator[Json]:
    loose = []
    for record in log:
        if _messages(record):
            yield record
        elif is_message(record) or first(record, "role") or by_model(record):
            loose.append(record)
        else:
            log.unknown[str(first(record, "type") or "no messages")] += 1
    if holds_messages(loose):
        yield loose


def _turns(record: Json) -> list[Turn]:
    model, messages = first(record, "model modelId"), _messages(record)
    if first(record, "object") == "list" and first(messages[-1], "role") and by_model(messages[0]):
        messages = messages[::-1]  # OpenAI lists a conversation's items newest first
    turns = [
        Turn(
            message,
            by_model(message),
            usage_in(first(saved, "usage")),
            first(saved, "model") or model,
            first(saved, "timestamp created_at"),
        )
        for saved in messages
        for message in [plain(saved)]
    ]
    match record:
        case {"choices": [{"message": dict(reply)}, *_]}:  # a stored completion
            turns.append(Turn(reply, True, usage_in(record.get("usage")), model, record.get("created")))
    return turns
