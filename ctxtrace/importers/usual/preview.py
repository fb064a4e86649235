"""Reads a log's project and first request from its start, far more quickly than an import would."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ctxtrace.importers.damaged import values_in_start
from ctxtrace.importers.fields import first, listed, parsed, texts_in
from ctxtrace.importers.unsupported import counts_input_tokens
from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern
from ctxtrace.store.opening import start_of

_START_CHARS = (1 << 14, 1 << 17, 1 << 20)
"""How much of a file is read: each length in turn, until the first request has been found."""
_PROJECT = "cwd payload.cwd data.context.cwd environmentDisclosure.cwd"
_CLINE_PROJECT = lazy_pattern(r"# Current Work(?:ing|space) Directory \(([^\n]{1,500}?)\) Files")
_TYPED = lazy_pattern(r"<(task|user_input|user_message|command-args)\b[^>]{0,100}>")
"""A tag that an agent puts around the user's own words. A bare command, such as `/clear`, is no request."""
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_INJECTED = lazy_pattern(r"<[a-zA-Z][\w -]{0,40}>|# AGENTS\.md instructions|Caveat: The messages below")
"""How a user message starts that the agent wrote itself, such as `<environment_context>`."""
_ENVELOPE = lazy_pattern(
    r"(?s)\A(?:[^\n]{0,80}\(untrusted[^\n]{0,80}\n```json\n.*?\n```\s*)*+(?:\[\w{3} \d{4}-[^\]]{0,40}\] )?"
)
"""What OpenClaw puts before a message: blocks of JSON about its sender, and `[Mon 2026-03-02 12:05 UTC]`."""


class Preview(NamedTuple):
    """What tells one log from another. Either text is empty if the start of the file does not have it."""

    project: str = ""
    request: str = ""


def preview_of(path: Path) -> Preview | None:
    """The preview of a log in an agent's own folder. None for a conversation in which nothing was said."""
    project = _project_beside(path)
    for length in _START_CHARS:
        if (start := _start_of(path, length)) is None:
            break
        has_user = False
        if not project and (named := _CLINE_PROJECT.search(start)) and path.suffix == ".json":
            project = named[1].replace("\\\\", "\\")
        for record in values_in_start(start):
            project = project or str(first(record, _PROJECT) or "")
            for content in _user_contents(record):
                has_user = True
                if request := next(filter(None, map(_typed_words, texts_in(content))), None):
                    return Preview(project, request)
        if len(start) < length:
            return Preview(project) if has_user or counts_input_tokens(start) else None
    return Preview(project)


def _user_contents(record: Json) -> Iterator[Json]:
    """Yield the content of each user message in a record, looking inside the agents' several envelopes."""
    match record:
        case list():
            for item in record:
                yield from _user_contents(item)
        case {"isMeta": True} | {"isCompactSummary": True}:
            pass
        case {"origin": {"kind": kind}, "toolCalls": _} if kind != "user":  # Kimi Code's reminders
            yield None
        case {"role": "user"} | {"type": "user", "content": _}:
            yield first(record, "content parts")
        case {"type": "user.message"}:
            yield first(record, "data.content")
        case {"requestId": _, "message": {"text": _}} | {"requestId": _, "message": str()}:  # VS Code
            yield first(record, "message.text message")
        case dict():
            yield from _user_contents(listed(first(record, "message payload messages requests v $set")))


def _typed_words(text: str) -> str:
    """What the user typed of a text in a user message. Empty if the agent wrote all of it."""
    text = _ENVELOPE.sub("", text.rpartition(_AFTER_EDITOR_CONTEXT)[2].strip())
    if text.startswith("<") and (tag := _TYPED.search(text)):
        return text[tag.end() :].partition(f"</{tag[1]}>")[0].strip()
    return "" if _INJECTED.match(text) else text


def _project_beside(path: Path) -> str:
    """The project of a log that does not name it, from a file or a folder near it. Else empty."""
    folder = path.parent
    if folder.name == "chatSessions":  # VS Code
        address = str(first(_json_at(folder.with_name("workspace.json")), "folder workspace") or "")
        return unquote(address).removeprefix("file://")
    if folder.name == "chats" and path.name.startswith("session-"):  # Gemini CLI
        return _text_at(folder.with_name(".project_root")).strip()
    if path.name == "wire.jsonl":  # Kimi Code
        return str(first(_json_at(folder.parent.with_name("state.json")), "workDir cwd") or "")
    if path.name.endswith(".messages.json"):  # Cline
        return str(first(_json_at(folder / f"{folder.name}.json"), "cwd") or "")
    return ""


def _start_of(path: Path, length: int) -> str | None:
    """A file's first characters, as the agents write them: in UTF-8. None if it is unreadable."""
    if path.suffix == ".zst":
        return start_of(path, length)
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(length)
    except OSError:
        return None


def _text_at(path: Path) -> str:
    return _start_of(path, _START_CHARS[-1]) or ""


def _json_at(path: Path) -> Json:
    return parsed(_text_at(path))
