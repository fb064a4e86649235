"""The trajectories that mini-swe-agent writes, as `NAME.traj.json`.

The file is one JSON object with `info` and a single list of `messages`. Each call was sent the messages
before its reply.
"""

from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder, Thread, response_of
from ctxtrace.importers.fields import non_empty, texts_in
from ctxtrace.importers.log import Log
from ctxtrace.importers.usage import (
    usage_in,
)
from ctxtrace.model import Json, Lack, Options, Run, Source
from ctxtrace.values.walk import object_or_empty

FORMAT = "mini-swe-agent"
_TYPED_BY_USER = ("Interrupted by user", "The user added a new task", "Command not executed")
"""How version 1 starts a message typed in interactive mode. Version 2 also has `interrupt_type`."""


def recognises(record: Json) -> bool:
    """Whether a record names this format, or has the messages and statistics of a file that names none."""
    match record:
        case {"trajectory_format": str(name)}:
            return name.startswith(FORMAT)
        case {"messages": list(), "info": {"model_stats": {"api_calls": _}}}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """One run for each trajectory."""
    for record in log:
        with log.tolerating():
            yield _run(record, log)


def _run(record: Json, log: Log) -> Run:
    """The run of one trajectory, with a call for each reply and for each reply that was refused."""
    info = record.get("info") or {}
    config = info.get("config") or {}
    model = (config.get("model") or {}).get("model_name")
    meta = non_empty(version=info.get("mini_version"), exit_status=info.get("exit_status"))
    options = Options(model=model, meta=meta)
    error_start = (config.get("agent") or {}).get("format_error_template", "").split("{")[0].strip()
    lacks = [Lack.TOOL_DEFINITIONS] if any(map(_calls_a_tool, record["messages"])) else []
    builder = RunBuilder(record.get("instance_id") or log.stem, FORMAT, exact=True, lacks=lacks)
    thread = Thread(builder)
    context: list[Json] = []
    for message in record["messages"]:
        with log.tolerating():
            extra = message.pop("extra", None) or {}
            is_response = message.get("object") == "response"
            response = message if is_response else extra.get("response")
            response = object_or_empty(response)
            time = extra.get("timestamp") or message.pop("timestamp", None) or response.get("created")
            items = message["output"] if is_response else [message]
            if is_response or message.get("role") == "assistant":
                usage = usage_in(response.get("usage"))
                thread.add_reply(*items, usage=usage, model=response.get("model"), time=time, options=options)
            elif message.get("role") == "exit":
                continue
            else:
                if is_format_error := extra.get("interrupt_type") == "FormatError":
                    # The badly formed reply was a call, but never joins the messages.
                    refused = response_of([{"role": "assistant", "content": extra.get("model_response")}])
                    builder.add_call({"messages": context}, response or refused, time=time, options=options)
                if builder.run.calls and not str(extra.get("interrupt_type")).startswith("User"):
                    _tag_user_message(builder, message, is_format_error, error_start)
                thread.add(message)
            context += items
    return builder.run


def _tag_user_message(builder: RunBuilder, message: Json, is_format_error: bool, error_start: str) -> None:
    """Tag a user message that the environment wrote, as a format error or an observation.

    After the task, that is every one that was not typed. `error_start` is how a format error's text begins.
    """
    if message.get("role") != "user":
        return
    for text in texts_in(message.get("content")):
        if is_format_error or (error_start and text.startswith(error_start)):
            builder.tag(text, Source.OTHER, "format error")
        elif not text.startswith(_TYPED_BY_USER):
            builder.tag(text, Source.TOOL_RESULTS, "observation")


def _calls_a_tool(message: Json) -> bool:
    """Whether a message has tool calls, or is a whole Responses body, which is taken to have some."""
    match message:
        case {"tool_calls": [_, *_]} | {"object": "response"}:
            return True
    return False
