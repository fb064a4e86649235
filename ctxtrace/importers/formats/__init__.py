"""Every importer. Loaded only for a file that is not ctxtrace's own."""

from collections.abc import Iterable
from typing import Protocol

from ctxtrace.importers.formats import (
    atif,
    claude_code,
    codex,
    dumps,
    har,
    langchain,
    langfuse,
    message_list,
    mini_swe_agent,
    openhands,
    otel,
    request_log,
    swe_agent,
    tau_bench,
)
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Run


class Importer(Protocol):
    FORMAT: str

    def recognises(self, record: Json) -> bool:
        """Asked of each of a log's first records, which may be any JSON."""

    def runs(self, log: Log) -> Iterable[Run]: ...


# The most distinctive first: the last few would also recognise some of the others' files.
IMPORTERS: tuple[Importer, ...] = (
    claude_code,
    codex,
    atif,
    swe_agent,
    mini_swe_agent,
    openhands,
    tau_bench,
    otel,
    langfuse,
    har,
    dumps,
    langchain,
    request_log,
    message_list,
)
