"""Plain lists of messages, as any application may save them, in any of the request formats.

A conversation is a JSON array of messages, an object that holds one (such as `{"messages": [...]}` or a
completion stored by OpenAI), or a file with one message a line. A file may hold one conversation a line.
"""

from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.conversation import Conversation, Turn, is_by_model, is_system_message, missing_setup
from ctxtrace.importers.fields import first, listed
from ctxtrace.importers.log import Log
from ctxtrace.importers.messages import is_message, is_message_list, plain_message
from ctxtrace.importers.usage import (
    usage_in,
)
from ctxtrace.model import Json, Run

FORMAT = "message-list"
_LIST_KEYS = "messages", "contents", "input", "history", "chat_history", "conversation", "items", "data"


def recognises(record: Json) -> bool:
    """Whether a record is a message or holds a list of them."""
    return is_message(record) or bool(_messages(record))


def runs(log: Log) -> Iterator[Run]:
    """One run for each conversation. If there are several, their ids are numbered."""
    all_runs: list[Run] = []
    current, setup, model = None, None, None
    for record in _conversations(log):
        with log.tolerating():
            turns = _turns(record)
            system = first(record, "system instructions systemInstruction system_instruction system_prompt")
            tools = listed(first(record, "tools functions toolConfig.tools"))
            # A list that is saved again as it grows is still one conversation.
            if not (current and setup == (system, tools) and current.is_prefix_of(turns)):
                if current and current.awaits_reply:
                    current.add_call(model=model)
                has_system = system or is_system_message(turns[0].message)
                # A stored completion holds its whole request, so what is not there was not sent.
                lacks = [] if first(record, "choices") else missing_setup(has_system, tools)
                builder = RunBuilder(log.stem, FORMAT, exact=False, lacks=lacks)
                all_runs.append(builder.run)
                current, setup = Conversation(builder, _labels(record), system, tools), (system, tools)
            model = first(record, "model modelId")
            current.grow_to(turns)
    if current and current.awaits_reply:
        current.add_call(model=model)
    for number, run in enumerate(all_runs, 1):
        if len(all_runs) > 1:
            run.id += f"-{number}"
        yield run


def _messages(record: Json) -> list[Json]:
    """The list of messages that a record is or holds. Empty if there is none."""
    lists = map(record.get, _LIST_KEYS) if isinstance(record, dict) else [record]
    return next(filter(is_message_list, lists), None) or []


def _labels(record: Json) -> Json:
    """The record's `metadata` without nested values, in which a proxy may keep the request's headers."""
    labels = first(record, "metadata")
    pairs = labels.items() if isinstance(labels, dict) else ()
    return {key: value for key, value in pairs if not isinstance(value, dict | list)}


def _conversations(log: Log) -> Iterator[Json]:
    """Yield each record that holds a conversation, and then the log's single messages as one more."""
    loose = []
    for record in log:
        if _messages(record):
            yield record
        elif is_message(record) or first(record, "role") or is_by_model(record):
            loose.append(record)
        elif first(record, "_type") != "metadata":  # the header of a nanobot session
            log.unknown[str(first(record, "type") or "no messages")] += 1
    if is_message_list(loose):
        yield loose


def _turns(record: Json) -> list[Turn]:
    """A conversation's turns, oldest first."""
    model, messages = first(record, "model modelId"), _messages(record)
    if first(record, "object") == "list" and first(messages[-1], "role") and is_by_model(messages[0]):
        messages = messages[::-1]  # OpenAI lists a conversation's items newest first
    turns = []
    for logged in messages:
        message, usage = plain_message(logged), usage_in(first(logged, "usage"))
        time = first(logged, "timestamp created_at")
        turns.append(Turn(message, is_by_model(message), usage, first(logged, "model") or model, time))
    match record:
        case {"choices": [{"message": dict(reply)}, *_]}:  # a stored completion
            turns.append(Turn(reply, True, usage_in(record.get("usage")), model, record.get("created")))
    return turns
