"""mini-swe-agent trajectories: one list of messages, of which each call was sent a prefix."""

from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder, Thread, response_of
from ctxtrace.importers.fields import texts_in
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage

FORMAT = "mini-swe-agent"
_FROM_THE_PERSON = ("Interrupted by user", "The user added a new task", "Command not executed")
"""How version 1 passes on what is typed in interactive mode. Version 2 also has `interrupt_type`."""


def recognises(record: Json) -> bool:
    match record:
        case {"trajectory_format": str(name)}:
            return name.startswith(FORMAT)
        case {"messages": list(), "info": {"model_stats": {"api_calls": _}}}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    for record in log:
        with log.tolerating():
            yield _run(record, log)


def _run(record: Json, log: Log) -> Run:
    info = record.get("info") or {}
    config = info.get("config") or {}
    model = (config.get("model") or {}).get("model_name")
    meta = {"version": info.get("mini_version"), "exit_status": info.get("exit_status")}
    options = Options(model=model, meta={key: value for key, value in meta.items() if value})
    reprimand = (config.get("agent") or {}).get("format_error_template", "").split("{")[0].strip()
    lacks = [Lack.TOOL_DEFINITIONS] * any(map(_calls_a_tool, record["messages"]))
    builder = RunBuilder(record.get("instance_id") or log.stem, FORMAT, exact=True, lacks=lacks)
    thread = Thread(builder)
    context: list[Json] = []
    for message in record["messages"]:
        with log.tolerating():
            extra = message.pop("extra", None) or {}
            is_response = message.get("object") == "response"
            response = message if is_response else extra.get("response")
            response = response if isinstance(response, dict) else {}
            time = extra.get("timestamp") or message.pop("timestamp", None) or response.get("created")
            items = message["output"] if is_response else [message]
            if is_response or message.get("role") == "assistant":
                thread.add_reply(*items, usage=_usage(response), time=time, options=options)
            elif message.get("role") == "exit":
                continue
            else:
                if refused := extra.get("interrupt_type") == "FormatError":
                    # The badly formed reply was a call, but never joins the messages.
                    said = response_of([{"role": "assistant", "content": extra.get("model_response")}])
                    builder.add_call({"messages": context}, response or said, time=time, options=options)
                if builder.run.calls and not extra.get("interrupt_type", "").startswith("User"):
                    _tag(builder, message, refused, reprimand)
                thread.add(message)
            context += items
    return builder.run


def _tag(builder: RunBuilder, message: Json, refused: bool, reprimand: str) -> None:
    """After the task, the user's voice is the environment's. `reprimand` is how a format error opens."""
    for text in texts_in(message.get("content")) if message.get("role") == "user" else ():
        if refused or (reprimand and text.startswith(reprimand)):
            builder.tag(text, Source.OTHER, "format error")
        elif not text.startswith(_FROM_THE_PERSON):
            builder.tag(text, Source.TOOL_RESULTS, "observation")


def _calls_a_tool(message: Json) -> bool:
    match message:
        case {"tool_calls": [_, *_]} | {"object": "response"}:
            return True
    return False


def _usage(response: Json) -> Usage:
    """From Chat Completions or from Responses."""
    counts = response.get("usage") or {}
    sent, got = ("prompt", "completion") if "prompt_tokens" in counts else ("input", "output")
    return Usage(
        counts.get(f"{sent}_tokens", 0),
        (counts.get(f"{sent}_tokens_details") or {}).get("cached_tokens", 0),
        counts.get("cache_creation_input_tokens", 0),
        counts.get(f"{got}_tokens", 0),
    )
