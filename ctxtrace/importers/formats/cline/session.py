"""Reads `sessions/ID/ID.messages.json`, with the subagents' files and the latest compaction beside it."""

from collections.abc import Iterator

from ctxtrace.importers import parts
from ctxtrace.importers.amend import merge_lanes
from ctxtrace.importers.beside import records_beside
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.conversation import missing_setup
from ctxtrace.importers.fields import count, first, listed, texts_in
from ctxtrace.importers.log import Log
from ctxtrace.importers.shrinking import ShrinkingHistory
from ctxtrace.importers.usage import (
    reads_usage,
    token_count,
)
from ctxtrace.model import Json, Options, Run, Source, Usage

_MAX_RESULT_CHARS = 8_000
"""Cline's default limit for each text in a tool's result. It cuts the middle out of a longer one."""
_SUMMARIES = "Context summary:", "<SYSTEM_NOTICE>\nEarlier context was compacted"


def runs(log: Log, format: str) -> Iterator[Run]:
    """One run for each session in the file. A subagent's, with the id `PARENT__NAME`, is a lane."""
    for session in log:
        with log.tolerating():
            id, _, subagent = str(session.get("sessionId") or log.stem).partition("__")
            lacks = missing_setup(session.get("system_prompt"), tools=None)
            builder = RunBuilder(id, format, exact=False, lacks=lacks, group="session")
            compactions = records_beside(
                log, log.stem.removesuffix(".messages") + ".compaction.json", builder.run
            )
            _add_calls(builder, session, subagent, None if subagent else next(iter(compactions), None), log)
            if log.path and not subagent and log.path.absolute().parent.name == id:
                for path in sorted(set(log.path.parent.glob("*.messages.json")) - {log.path}):
                    for other in records_beside(log, path.name, builder.run):
                        _add_calls(builder, other, str(other["sessionId"]).partition("__")[2], None, log)
            merge_lanes(builder.run)
            yield builder.run


def _add_calls(builder: RunBuilder, session: Json, lane: str, compaction: Json, log: Log) -> None:
    """Add a call for each reply. `compaction` has the messages that replace the session's first ones."""
    history = ShrinkingHistory(builder, session.get("system_prompt"))
    lacks_bill = False
    """Whether a reply of this turn has come with no usage."""
    for index, logged in enumerate(session["messages"]):
        with log.tolerating():
            if compaction and index == count(compaction, "source_message_count"):
                history.replace([_as_sent(each, builder) for each in compaction["messages"]])
            message = _as_sent(logged, builder)
            if message["role"] != "assistant":
                history.add(message)
                if not any(part["type"] == "tool_result" for part in message["content"]):
                    lacks_bill = False  # a new turn begins
                continue
            # Early versions put the sum for a whole turn on its last reply, which sizes no one context.
            usage = None if lacks_bill else _usage(logged.get("metrics"))
            lacks_bill |= not logged.get("metrics")
            options = Options(agent=lane, model=first(logged, "modelInfo.id"))
            history.add_reply(message, usage, logged.get("ts"), options)


def _as_sent(logged: Json, builder: RunBuilder) -> Json:
    """A message with its attached files as text and its long results cut. Tags any summary."""
    content = []
    for part in listed(logged["content"]):
        match part:
            case str(text):
                content.append(parts.text(text))
            case {"type": "file", "path": str(path), "content": str(text)}:
                content.append(parts.text(f'<file_content path="{path}">\n{text}\n</file_content>'))
                builder.tag(content[-1]["text"], Source.OTHER, "attached file")
            case {"type": "image", "mediaType": str(mime_type), "data": str(data)}:
                content.append(parts.media(mime_type, data))
            case {"type": "tool_result"}:
                result = _shortened(part.get("content"))
                content.append(parts.tool_result(part["tool_use_id"], result, bool(part.get("is_error"))))
            case _:
                content.append(part)
    for text in texts_in(content):
        if text.startswith(_SUMMARIES):
            builder.tag(text, Source.SUMMARY, "summary")
    return parts.message(logged["role"], content)


def _shortened(value: Json) -> Json:
    """A tool's result with each text cut to the limit."""
    match value:
        case {"type": "image"}:
            return value
        case dict():
            return {key: _shortened(item) for key, item in value.items()}
        case list():
            return list(map(_shortened, value))
        case str() if len(value) > _MAX_RESULT_CHARS:
            half = _MAX_RESULT_CHARS // 2
            return f"{value[:half]}\n\n...[truncated {len(value) - 2 * half} chars]...\n\n{value[-half:]}"
    return value


@reads_usage
def _usage(metrics: Json) -> Usage | None:
    """A reply's usage, whose `inputTokens` includes cached tokens. None if it counts no input."""
    total, output = token_count(metrics, "inputTokens"), token_count(metrics, "outputTokens")
    cached, written = token_count(metrics, "cacheReadTokens"), token_count(metrics, "cacheWriteTokens")
    return Usage(total, cached, written, output) if total else None
