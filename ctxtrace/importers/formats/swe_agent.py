"""The trajectories that SWE-agent writes, as `NAME.traj`.

The file is one JSON object, with a step for each call in `trajectory` and every message in `history`. A
step's context is its `query` (from version 1.1.0), or else the previous step's `messages`. `history` is the
last resort, because it holds the messages as they were before SWE-agent shortened them.
"""

import json
from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder, Thread, response_of
from ctxtrace.importers.fields import non_empty, texts_in
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Lack, Options, Run, Source

FORMAT = "swe-agent"


def recognises(record: Json) -> bool:
    """Whether a record is a trajectory, or holds several as `attempts`."""
    match record:
        case {"trajectory": list(), "history": list()} | {"attempts": [{"trajectory": list()}, *_]}:
            return True
        case {"trajectory": [{"action": _, "query": list()}, *_]}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """One run for each attempt."""
    for record in log:
        with log.tolerating():
            attempts = record.get("attempts") or [record]  # the top level only repeats the best attempt
            for number, attempt in enumerate(attempts, 1):
                yield _run(attempt, f"-attempt-{number}" if len(attempts) > 1 else "", log)


def _run(record: Json, id_suffix: str, log: Log) -> Run:
    """The run of one attempt. Only the first agent's items in `history` are read."""
    config = record.get("replay_config") or {}
    config = json.loads(config) if isinstance(config, str) else config
    agent, info = config.get("agent") or {}, record.get("info") or {}
    model = agent.get("model") or {}
    meta = non_empty(version=info.get("swe_agent_version"), exit_status=info.get("exit_status"))
    options = Options(model=model.get("name"), window=model.get("max_input_tokens"), meta=meta)
    history = [item for item in record.get("history") or () if isinstance(item, dict)]
    history = [item for item in history if item.get("agent") == history[0].get("agent")]
    steps = record["trajectory"]
    task_id = (config.get("problem_statement") or {}).get("id") or log.stem
    exact = all(isinstance(step, dict) and "query" in step for step in steps)
    lacks = [Lack.TOOL_DEFINITIONS] if any(item.get("tool_calls") for item in history) else []
    builder = RunBuilder(f"{task_id}{id_suffix}", FORMAT, exact=exact, lacks=lacks)
    _tag_items(builder, history)
    processor = next((each for each in agent.get("history_processors") or () if "n" in each), None)
    # Where the replies are in the history, with the next one last.
    reply_indexes = [index for index, item in enumerate(history) if _is_reply(item)][::-1]
    thread, thread_end, next_context = Thread(builder), 0, None
    for step in steps:
        with log.tolerating():
            index = reply_indexes[-1] if reply_indexes else len(history)
            in_history = bool(reply_indexes) and _is_reply_of(history[index], step)
            if in_history:
                reply = _as_sent(history[reply_indexes.pop()])
            else:  # the reply was refused, and asked for again
                reply = {"role": "assistant", "content": step["response"]}
            # Older versions log the messages as each step leaves them, which is what the next one is sent.
            context, next_context = step.get("query", next_context), step.get("messages")
            if _is_forced_exit(step):
                continue
            if context is None and in_history and not processor:
                thread.add(*map(_as_sent, history[thread_end:index]))
                thread.add_reply(reply, options=options)
                thread_end = index + 1
            else:
                context = context or _elided(history[:index], processor)
                _tag_items(builder, context)
                request = {"messages": list(map(_as_sent, context))}
                builder.add_call(request, response_of([reply]), options=options)
    return builder.run


def _is_reply(item: Json) -> bool:
    """Whether a history item is a reply by the model, and no part of a demonstration."""
    return item.get("role") == "assistant" and not item.get("is_demo")


def _is_reply_of(reply: Json, step: Json) -> bool:
    """Whether a reply in the history has the same text and action as this step."""
    same_words = "".join(texts_in(reply.get("content"))).strip() == (step.get("response") or "").strip()
    return same_words and reply.get("action", step["action"]).strip() == step["action"].strip()


def _is_forced_exit(step: Json) -> bool:
    """Whether SWE-agent ended the run itself at this step, with no call to the model."""
    if "query" in step:
        return not any(step["query"])
    return str(step.get("response")).startswith("Exit due to ")


def _as_sent(item: Json) -> Json:
    """A history item as a Chat Completions message, without SWE-agent's own fields."""
    message = {key: item[key] for key in ("role", "content", "tool_calls") if item.get(key) is not None}
    return message | {"tool_call_id": item["tool_call_ids"][0]} if item.get("tool_call_ids") else message


def _tag_items(builder: RunBuilder, items: list[Json]) -> None:
    """Tag the demonstrations, and tag the user messages after the first reply as observations."""
    answered = False
    for item in items:
        answered = answered or _is_reply(item)
        for text in texts_in(item.get("content")):
            if item.get("is_demo"):
                builder.tag(text, Source.OTHER, "demonstration")
            elif answered and item.get("role") == "user":
                builder.tag(text, Source.TOOL_RESULTS, "observation")


def _elided(history: list[Json], processor: Json) -> list[Json]:
    """The history with old observations cut to a stub, as the `last_n_observations` processor does it.

    `processor` is its configuration, or None if it is not in use. The first observation is the task, which
    stays.
    """
    if not processor:
        return history
    real_items = (item for item in history if not item.get("is_demo"))
    observations = [item for item in real_items if item.get("message_type") == "observation"]
    # The cut moves on only once in every `polling` observations.
    counted = len(observations) - len(observations) % processor.get("polling", 1)
    old = set(map(id, observations[1 : max(0, counted - processor["n"])]))

    def shown(item: Json) -> Json:
        """The item as it is, or with a stub for its content if it is old or tagged for removal."""
        tags = set(item.get("tags") or ())
        expired = id(item) in old and tags.isdisjoint(processor.get("always_keep_output_for_tags", ()))
        if not expired and tags.isdisjoint(processor.get("always_remove_output_for_tags", ())):
            return item
        lines = sum(len(text.splitlines()) for text in texts_in(item["content"]))
        return item | {"content": f"Old environment output: ({lines} lines omitted)"}

    return list(map(shown, history))
