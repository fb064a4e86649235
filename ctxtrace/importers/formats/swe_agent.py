"""SWE-agent trajectories. Their `history` is unprocessed, so it is the last resort for a step's context."""

import json
from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder, Thread, response_of
from ctxtrace.importers.fields import texts_in
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Lack, Options, Run, Source

FORMAT = "swe-agent"


def recognises(record: Json) -> bool:
    match record:
        case {"trajectory": list(), "history": list()} | {"attempts": [{"trajectory": list()}, *_]}:
            return True
        case {"trajectory": [{"action": _, "query": list()}, *_]}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    for record in log:
        with log.tolerating():
            attempts = record.get("attempts") or [record]  # beside them lies a copy of the best one
            for number, attempt in enumerate(attempts, 1):
                yield _run(attempt, f"-attempt-{number}" if len(attempts) > 1 else "", log)


def _run(record: Json, suffix: str, log: Log) -> Run:
    config = record.get("replay_config") or {}
    config = json.loads(config) if isinstance(config, str) else config
    agent, info = config.get("agent") or {}, record.get("info") or {}
    model = agent.get("model") or {}
    meta = {"version": info.get("swe_agent_version"), "exit_status": info.get("exit_status")}
    meta = {key: value for key, value in meta.items() if value}
    options = Options(model=model.get("name"), window=model.get("max_input_tokens"), meta=meta)
    history = [item for item in record.get("history") or () if isinstance(item, dict)]
    history = [item for item in history if item.get("agent") == history[0].get("agent")]
    steps = record["trajectory"]
    builder = RunBuilder(
        f"{(config.get('problem_statement') or {}).get('id') or log.stem}{suffix}",
        FORMAT,
        exact=all(isinstance(step, dict) and "query" in step for step in steps),
        lacks=[Lack.TOOL_DEFINITIONS] * any(item.get("tool_calls") for item in history),
    )
    _tag(builder, history)
    elision = next((each for each in agent.get("history_processors") or () if "n" in each), None)
    replies = [at for at, item in reversed(list(enumerate(history))) if _is_reply(item)]
    thread, threaded, left_behind = Thread(builder), 0, None
    for step in steps:
        with log.tolerating():
            at = replies[-1] if replies else len(history)
            # A reply that was refused, and asked for again, is not in the history.
            kept = bool(replies) and _is_of(history[at], step)
            reply = (
                _sent(history[replies.pop()]) if kept else {"role": "assistant", "content": step["response"]}
            )
            # Older versions log the messages as each step leaves them, which is what the next one is sent.
            context, left_behind = step.get("query", left_behind), step.get("messages")
            if _is_forced(step):
                continue
            if context is None and kept and not elision:
                thread.add(*map(_sent, history[threaded:at]))
                thread.add_reply(reply, options=options)
                threaded = at + 1
            else:
                context = context or _elided(history[:at], elision)
                _tag(builder, context)
                builder.add_call(
                    {"messages": list(map(_sent, context))}, response_of([reply]), options=options
                )
    return builder.run


def _is_reply(item: Json) -> bool:
    return item.get("role") == "assistant" and not item.get("is_demo")


def _is_of(reply: Json, step: Json) -> bool:
    same_words = "".join(texts_in(reply.get("content"))).strip() == (step.get("response") or "").strip()
    return same_words and reply.get("action", step["action"]).strip() == step["action"].strip()


def _is_forced(step: Json) -> bool:
    """The harness ended the run itself, with no reply from the model."""
    if "query" in step:
        return not any(step["query"])
    return str(step.get("response")).startswith("Exit due to ")


def _sent(item: Json) -> Json:
    message = {key: item[key] for key in ("role", "content", "tool_calls") if item.get(key) is not None}
    return message | {"tool_call_id": item["tool_call_ids"][0]} if item.get("tool_call_ids") else message


def _tag(builder: RunBuilder, items: list[Json]) -> None:
    """After the first reply, the user's voice is the environment's."""
    answered = False
    for item in items:
        answered = answered or _is_reply(item)
        for text in texts_in(item.get("content")):
            if item.get("is_demo"):
                builder.tag(text, Source.OTHER, "demonstration")
            elif answered and item.get("role") == "user":
                builder.tag(text, Source.TOOL_RESULTS, "observation")


def _elided(history: list[Json], rule: Json) -> list[Json]:
    """As the `last_n_observations` processor leaves it. The first observation is the task, which stays."""
    if not rule:
        return history
    seen = [item for item in history if item.get("message_type") == "observation" and not item.get("is_demo")]
    old = set(map(id, seen[1 : max(0, len(seen) - len(seen) % rule.get("polling", 1) - rule["n"])]))

    def shown(item: Json) -> Json:
        tags = set(item.get("tags") or ())
        expired = id(item) in old and tags.isdisjoint(rule.get("always_keep_output_for_tags", ()))
        if not expired and tags.isdisjoint(rule.get("always_remove_output_for_tags", ())):
            return item
        lines = sum(len(text.splitlines()) for text in texts_in(item["content"]))
        return item | {"content": f"Old environment output: ({lines} lines omitted)"}

    return list(map(shown, history))
