"""Results of tau-bench and tau2-bench: each task and trial is a run, whose conversation only grows."""

from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage

FORMAT = "tau-bench"


def recognises(record: Json) -> bool:
    match record:
        case (
            {"task_id": _, "reward": _, "traj": list()}
            | {"info": {"agent_info": _}, "simulations": list()}
            | {"task_id": _, "termination_reason": _, "messages": list()}
        ):
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    for record in log:
        with log.tolerating():
            if "traj" in record:
                yield _episode(record, log)
                continue
            for simulation in record.get("simulations", [record]):
                with log.tolerating():
                    yield _simulation(simulation, record["info"] if "simulations" in record else {}, log)


def _episode(record: Json, log: Log) -> Run:
    """Its `info` is the simulated user's brief and the answer key, which the agent never saw."""
    builder = RunBuilder(_id(record), FORMAT, exact=True, lacks=[Lack.TOOL_DEFINITIONS])
    options = Options(meta=_meta(record, record.get("reward")))
    thread = Thread(builder)
    for message in record["traj"]:
        with log.tolerating():
            if message["role"] == "assistant":
                thread.add_reply(message, options=options)
                continue
            # The ReAct and Act agents call tools in prose, and are answered in the user's voice.
            if message["role"] == "user" and str(message["content"]).startswith("API output: "):
                builder.tag(message["content"], Source.TOOL_RESULTS, "API output")
            thread.add(message)
    return builder.run


def _simulation(record: Json, info: Json, log: Log) -> Run:
    policy = record.get("policy") or (info.get("environment_info") or {}).get("policy")
    lacks = [Lack.PROMPT_AROUND_POLICY if policy else Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS]
    builder = RunBuilder(_id(record), FORMAT, exact=False, lacks=lacks)
    meta = _meta(record, (record.get("reward_info") or {}).get("reward"))
    options = Options(model=info.get("agent_info", {}).get("llm"), meta=meta)
    thread = Thread(builder, policy)
    for at, message in enumerate(record["messages"] or ()):
        with log.tolerating():
            counts = message.get("usage") or {}
            if message["role"] == "assistant" and (at or counts):  # the opening greeting is scripted
                usage = Usage(counts.get("prompt_tokens", 0), output=counts.get("completion_tokens", 0))
                thread.add_reply(*_seen(message), usage=usage, time=message.get("timestamp"), options=options)
            else:
                thread.add(*_seen(message))
    return builder.run


def _seen(message: Json) -> list[Json]:
    """The simulated user has tools of its own, which the agent does not see it use."""
    match message:
        case {"role": "tool", "requestor": "user"} | {"role": "user", "tool_calls": [_, *_]}:
            return []
        case {"tool_messages": list(results)}:
            return [seen for result in results for seen in _seen(result)]
        case {"role": "tool"}:
            return [{"role": "tool", "tool_call_id": message["id"], "content": message.get("content")}]
    tool_calls = [
        {"id": call.get("id"), "function": {"name": call["name"], "arguments": call["arguments"]}}
        for call in message.get("tool_calls") or ()
    ]
    said = {"role": message["role"], "content": message.get("content")}
    return [said | {"tool_calls": tool_calls} if tool_calls else said]


def _id(record: Json) -> str:
    return f"task-{record['task_id']}-trial-{record.get('trial') or 0}"


def _meta(record: Json, reward: Json) -> dict[str, Json]:
    return {"task_id": record["task_id"], "trial": record.get("trial") or 0, "reward": reward}
