"""The log formats, one module each. They are loaded only for a file that is not ctxtrace's own.

To add a format:

1. Write a module here with the three names of `Importer`. `openhands` is a short example for a log that holds
   whole requests, and `tau_bench` for one that holds a conversation.
2. Import it below and list it in `IMPORTERS`.
3. Put a small sample in `fixtures/logs/`, where the tests for every format find it, and add a row to
   `docs/logs.md`.

A format may not import another, but `langfuse` and `mlflow` build on `otel`. Shared code goes one folder up.
"""

from collections.abc import Iterable
from typing import Protocol

from ctxtrace.importers.formats import (
    adk,
    atif,
    claude_code,
    claude_code_bodies,
    cline,
    codex,
    copilot_cli,
    dumps,
    gemini_cli,
    har,
    inspect_ai,
    kimi_code,
    langchain,
    langfuse,
    message_list,
    mini_swe_agent,
    mlflow,
    opencode,
    openhands,
    otel,
    pi,
    qwen_code,
    request_log,
    swe_agent,
    tau_bench,
    vcrpy,
    vscode_chat,
)
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Run


class Importer(Protocol):
    """What a format's module must provide, as top-level names."""

    FORMAT: str
    """The format's name in messages and in `Origin.format`, such as "claude-code"."""

    def recognises(self, record: Json) -> bool:
        """Whether a record shows that its log is in this format.

        This is asked of each record in `Log.head`, and one match is enough. A record may be any JSON value,
        and none may make this raise.
        """

    def runs(self, log: Log) -> Iterable[Run]:
        """The runs in a log, each made with a `RunBuilder`.

        Handle each record inside `log.tolerating()`, and count those of an unknown type in `log.unknown`.
        The caller reports both, and drops any run that has no call.
        """


IMPORTERS: tuple[Importer, ...] = (
    qwen_code,  # whose lines look like Claude Code's
    claude_code,
    claude_code_bodies,
    codex,
    copilot_cli,
    kimi_code,
    vscode_chat,
    gemini_cli,
    opencode,
    pi,
    cline,
    atif,
    swe_agent,
    mini_swe_agent,
    openhands,
    tau_bench,
    inspect_ai,
    adk,
    mlflow,
    otel,
    langfuse,
    har,
    vcrpy,
    dumps,
    langchain,
    request_log,
    message_list,
)
"""The first of these to recognise a log reads it.

The most distinctive come first, because the last few would also recognise some of the others' files.
"""
