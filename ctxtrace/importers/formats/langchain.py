"""LangChain messages in any serialisation, bare or in LangGraph's thread states and checkpoints."""

from collections.abc import Iterator

from ctxtrace.importers.builder import Calls, seconds
from ctxtrace.importers.conversation import Conversation, Turn, by_model, lacking
from ctxtrace.importers.fields import count, first, usage_in
from ctxtrace.importers.log import Log
from ctxtrace.importers.messages import langchain_fields, plain
from ctxtrace.model import Json, Run

FORMAT = "langchain"
_MESSAGES = """values.messages channel_values.messages checkpoint.channel_values.messages
    messages kwargs.messages state.messages output.messages outputs.messages chat_history history"""
_THREAD = "thread_id config.configurable.thread_id checkpoint.thread_id metadata.thread_id"
_SUBGRAPH = "config.configurable.checkpoint_ns checkpoint.checkpoint_ns checkpoint_ns"
_TIME = "created_at checkpoint.ts ts"
_USAGE = "usage_metadata response_metadata.token_usage response_metadata.usage response_metadata.tokenUsage"


def recognises(record: Json) -> bool:
    if first(record, "model response request"):  # a logged request, whatever its messages look like
        return False
    kinds = {first(langchain_fields(message), "type") for message in _messages(record) or [record]}
    return not kinds.isdisjoint({"human", "ai"})


def runs(log: Log) -> Iterator[Run]:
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
            thread = first(record, _THREAD)
            key = str(thread or first(langchain_fields(_messages(record)[0]), "id") or len(threads))
            unnamed += [key] * (not thread and key not in threads)
            threads.setdefault(key, []).append(record)
    if loose:
        threads[""] = [loose]
        unnamed.append("")
    names = {key: f"{log.stem}-{at}" if len(unnamed) > 1 else log.stem for at, key in enumerate(unnamed, 1)}
    for key, states in threads.items():
        with log.tolerating():
            yield _run(names.get(key, key), states)


def _messages(record: Json) -> list[Json]:
    messages = record if isinstance(record, list) else first(record, _MESSAGES)
    return messages if isinstance(messages, list) else []


def _run(id: str, states: list[Json]) -> Run:
    """Each reply is read in the earliest state that holds it, so that a history of states shows trimming."""
    states.sort(
        key=lambda state: (seconds(first(state, _TIME)), count(state, "metadata.step"), len(_messages(state)))
    )
    calls = Calls(id, FORMAT, exact=False, lacks=lacking(list(map(plain, _messages(states[0])))))
    talks: dict[str, Conversation] = {}
    seen: set[str] = set()
    for state in states:
        turns, graph = _turns(state, seen), str(first(state, _SUBGRAPH))
        if graph not in talks or not talks[graph].leads_to(turns):
            name = first(state, "metadata.graph_id")
            talks[graph] = Conversation(calls, {"graph_id": name} if name else None)
        talks[graph].grow_to(turns)
    if not calls.run.calls:
        talks[graph].call()
    return calls.run


def _turns(state: Json, seen: set[str]) -> list[Turn]:
    saved = [(plain(message), langchain_fields(message)) for message in _messages(state)]
    turns, names, said = [], set(), None
    for message, fields in saved:
        # An application may repeat a tool's result in the model's voice, without a reply's metadata.
        is_marked = bool(first(fields, "response_metadata usage_metadata"))
        replies = by_model(message) and (is_marked or not said or first(fields, "content") != said)
        said = first(fields, "content") if first(fields, "type") == "tool" else None
        if replies:
            names.add(name := str(first(fields, "id") or message))
            replies = name not in seen
        model = first(fields, "response_metadata.model_name response_metadata.model")
        turns.append(Turn(message, replies, usage_in(first(fields, _USAGE)), model, first(state, _TIME)))
    seen |= names
    return turns
