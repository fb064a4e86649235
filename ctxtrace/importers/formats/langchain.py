"""Messages saved by LangChain, and the thread states and checkpoints saved by LangGraph.

A record is one serialised message, a list of them, or a state that holds such a list, such as `{"values":
{"messages": [...]}}`. A file may hold many states of one thread, and several threads.
"""

from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder, seconds
from ctxtrace.importers.conversation import Conversation, Turn, is_by_model, is_system_message, missing_setup
from ctxtrace.importers.fields import count, first, non_empty
from ctxtrace.importers.log import Log
from ctxtrace.importers.messages import langchain_fields, plain_message
from ctxtrace.importers.usage import (
    usage_in,
)
from ctxtrace.model import Json, Run

FORMAT = "langchain"
_MESSAGES = """values.messages channel_values.messages checkpoint.channel_values.messages
    messages kwargs.messages state.messages output.messages outputs.messages chat_history history"""
_THREAD = "thread_id config.configurable.thread_id checkpoint.thread_id metadata.thread_id"
_SUBGRAPH = "config.configurable.checkpoint_ns checkpoint.checkpoint_ns checkpoint_ns"
_TIME = "created_at checkpoint.ts ts"
_USAGE = "usage_metadata response_metadata.token_usage response_metadata.usage response_metadata.tokenUsage"


def recognises(record: Json) -> bool:
    """Whether a record is, or holds, a human or AI message in one of LangChain's forms."""
    if first(record, "model response request"):  # a logged request, whatever its messages look like
        return False
    kinds = {first(langchain_fields(message), "type") for message in _messages(record) or [record]}
    return not kinds.isdisjoint({"human", "ai"})


def runs(log: Log) -> Iterator[Run]:
    """One run for each thread, and one for any single messages. Without an id, the file's name is used."""
    threads: dict[str, list[Json]] = {}
    loose, unnamed = [], []
    for record in log:
        if langchain_fields(record):
            loose.append(record)
        elif not _messages(record):
            if not first(record, f"{_THREAD} {_TIME}"):  # a thread's first checkpoint is empty
                log.unknown[str(first(record, "type") or "no messages")] += 1
        else:
            # Without a thread id, the states of one thread still share their first message's id.
            thread_id = first(record, _THREAD)
            key = str(thread_id or first(langchain_fields(_messages(record)[0]), "id") or len(threads))
            if not thread_id and key not in threads:
                unnamed.append(key)
            threads.setdefault(key, []).append(record)
    if loose:
        threads[""] = [loose]
        unnamed.append("")
    names = {key: f"{log.stem}-{n}" if len(unnamed) > 1 else log.stem for n, key in enumerate(unnamed, 1)}
    for key, states in threads.items():
        with log.tolerating():
            yield _run(names.get(key, key), states)


def _messages(record: Json) -> list[Json]:
    """The list of messages that a record is or holds. Empty if there is none."""
    messages = record if isinstance(record, list) else first(record, _MESSAGES)
    return messages if isinstance(messages, list) else []


def _run(id: str, states: list[Json]) -> Run:
    """The run of one thread, from its states in any order.

    Each reply is read in the earliest state that holds it, so that a history of states shows trimming.
    """
    states.sort(
        key=lambda state: (seconds(first(state, _TIME)), count(state, "metadata.step"), len(_messages(state)))
    )
    opening = list(map(plain_message, _messages(states[0])))
    builder = RunBuilder(id, FORMAT, exact=False, lacks=missing_setup(is_system_message(opening[0]), None))
    by_graph: dict[str, Conversation] = {}
    seen_replies: set[str] = set()
    for state in states:
        turns, graph = _turns(state, seen_replies), str(first(state, _SUBGRAPH))
        if graph not in by_graph or not by_graph[graph].is_prefix_of(turns):
            by_graph[graph] = Conversation(builder, non_empty(graph_id=first(state, "metadata.graph_id")))
        by_graph[graph].grow_to(turns)
    if not builder.run.calls:
        by_graph[graph].add_call()
    return builder.run


def _turns(state: Json, seen_replies: set[str]) -> list[Turn]:
    """A state's turns. A reply in `seen_replies` is no new call, and this state's replies are added there."""
    messages = [(plain_message(logged), langchain_fields(logged)) for logged in _messages(state)]
    turns, reply_ids, last_result = [], set(), None
    for message, fields in messages:
        # An application may repeat a tool's result as an AI message, without a reply's metadata.
        repeats_result = bool(last_result) and first(fields, "content") == last_result
        is_echo = repeats_result and not first(fields, "response_metadata usage_metadata")
        last_result = first(fields, "content") if first(fields, "type") == "tool" else None
        is_reply = is_by_model(message) and not is_echo
        if is_reply:
            reply_id = str(first(fields, "id") or message)
            reply_ids.add(reply_id)
            is_reply = reply_id not in seen_replies
        model = first(fields, "response_metadata.model_name response_metadata.model")
        turns.append(Turn(message, is_reply, usage_in(first(fields, _USAGE)), model, first(state, _TIME)))
    seen_replies |= reply_ids
    return turns
