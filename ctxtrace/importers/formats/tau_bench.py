"""The result files of the tau-bench and tau2-bench benchmarks.

tau-bench writes a JSON array of `{"task_id", "trial", "reward", "traj"}`, where `traj` is the conversation.
tau2-bench writes `{"info", "simulations"}`, where each simulation has `messages`. A conversation only grows.
"""

from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.fields import first
from ctxtrace.importers.log import Log
from ctxtrace.importers.usage import (
    usage_in,
)
from ctxtrace.model import Json, Lack, Options, Run, Source

FORMAT = "tau-bench"


def recognises(record: Json) -> bool:
    """Whether a record is a tau-bench result, a tau2-bench file or one tau2-bench simulation."""
    match record:
        case {"task_id": _, "reward": _, "traj": list()} | {"info": {"agent_info": _}, "simulations": list()}:
            return True
        case {"task_id": _, "termination_reason": _, "messages": list()}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """One run for each task and trial."""
    for record in log:
        with log.tolerating():
            if "traj" in record:
                yield _tau_run(record, log)
                continue
            for simulation in record.get("simulations", [record]):
                with log.tolerating():
                    yield _tau2_run(simulation, record["info"] if "simulations" in record else {}, log)


def _tau_run(record: Json, log: Log) -> Run:
    """The run of one tau-bench result.

    Its `info` is not read: that is the simulated user's brief and the answer key, which the agent never saw.
    """
    builder = RunBuilder(_run_id(record), FORMAT, exact=True, lacks=[Lack.TOOL_DEFINITIONS])
    options = Options(meta=_meta(record, record.get("reward")))
    thread = Thread(builder)
    for message in record["traj"]:
        with log.tolerating():
            if message["role"] == "assistant":
                thread.add_reply(message, options=options)
                continue
            # The ReAct and Act agents call tools in prose, and get the results as user messages.
            if message["role"] == "user" and str(message["content"]).startswith("API output: "):
                builder.tag(message["content"], Source.TOOL_RESULTS, "API output")
            thread.add(message)
    return builder.run


def _tau2_run(record: Json, info: Json, log: Log) -> Run:
    """The run of one tau2-bench simulation. `info` is the whole file's, with the model and the policy."""
    policy = record.get("policy") or (info.get("environment_info") or {}).get("policy")
    lacks = [Lack.PROMPT_AROUND_POLICY if policy else Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS]
    builder = RunBuilder(_run_id(record), FORMAT, exact=False, lacks=lacks)
    meta = _meta(record, (record.get("reward_info") or {}).get("reward"))
    options = Options(model=info.get("agent_info", {}).get("llm"), meta=meta)
    thread = Thread(builder, policy)
    for index, message in enumerate(record["messages"] or ()):
        with log.tolerating():
            if message.get("audio_format") and not (message.get("content") or message.get("tool_calls")):
                continue  # a voice run logs a message for every tick, even a silent one
            shown, counts = _shown_to_agent(message), message.get("usage") or {}
            if message["role"] == "assistant" and (index or counts):  # the opening greeting is scripted
                model, time = first(message, "raw_data.model"), message.get("timestamp")
                thread.add_reply(*shown, usage=usage_in(counts), model=model, time=time, options=options)
            else:
                thread.add(*shown)
    return builder.run


def _shown_to_agent(message: Json) -> list[Json]:
    """A tau2-bench message as the Chat Completions messages that the agent was shown.

    Empty for the simulated user's own tool calls and their results, which the agent does not see.
    """
    match message:
        case {"role": "tool", "requestor": "user"} | {"role": "user", "tool_calls": [_, *_]}:
            return []
        case {"tool_messages": list(results)}:
            return [shown for result in results for shown in _shown_to_agent(result)]
        case {"role": "tool"}:
            return [{"role": "tool", "tool_call_id": message["id"], "content": message.get("content")}]
    tool_calls = [
        {"id": call.get("id"), "function": {"name": call["name"], "arguments": call["arguments"]}}
        for call in message.get("tool_calls") or ()
    ]
    plain = {"role": message["role"], "content": message.get("content")}
    return [plain | {"tool_calls": tool_calls} if tool_calls else plain]


def _run_id(record: Json) -> str:
    return f"task-{record['task_id']}-trial-{record.get('trial') or 0}"


def _meta(record: Json, reward: Json) -> dict[str, Json]:
    return {"task_id": record["task_id"], "trial": record.get("trial") or 0, "reward": reward}
