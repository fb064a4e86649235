"""An agent's message history, for logs that record each change to it: an addition, a compaction, an undo."""

from collections.abc import Iterable, Sequence

from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.parts import tool_result
from ctxtrace.model import Json, Options, Source, Usage


class History:
    """The messages that an agent will send next, in Anthropic's format, and the calls made on them.

    A tool's result must follow its call. So a message that arrives while tools are running is held back
    until they have all answered, as the agents themselves do.
    """

    def __init__(self, builder: RunBuilder, interrupted: str = "") -> None:
        self.system: Json = None
        self.tools: Sequence[Json] = ()
        self.messages: list[Json] = []
        self.incomplete = False
        """Whether the log has left out some of the messages' text. The calls from then on are marked so."""
        self._builder = builder
        self._interrupted = interrupted
        """What the agent sends as the result of a tool call that never finished."""
        self._running: list[str] = []
        """The ids of the tool calls that have no result yet."""
        self._held_back: list[Json] = []
        self._thread: Thread | None = None
        self._thread_setup: tuple[Json, Sequence[Json]] = None, ()
        self._in_thread = 0
        """How many of the messages the thread has been given."""

    def add(self, message: Json) -> None:
        """Append a message, or hold it back while tools are running."""
        (self._held_back if self._running else self.messages).append(message)

    def add_injected(self, text: str, name: str) -> None:
        """Add a user message that the agent wrote itself, as a section with this name."""
        self._builder.tag(text, Source.OTHER, name)
        self.add({"role": "user", "content": text})

    def request_parts(self, sent: str, typed: str, name: str) -> list[Json]:
        """A user message's text in parts: what the user typed, and what the agent put around it.

        The agent's parts get this name, so that its reminders are not taken for the user's constraints.
        The text stays whole if the typed words do not stand in it on lines of their own.
        """
        before, found, after = f"\n{sent}\n".rpartition(f"\n{typed}\n")
        texts = [before.strip(), typed, after.strip()] if found else ["", sent, ""]
        for text in filter(None, texts[::2]):
            self._builder.tag(text, Source.OTHER, name)
        return [{"type": "text", "text": text} for text in texts if text]

    def add_result(self, call_id: str, content: Json, failed: bool = False) -> None:
        """Append a tool's result. One that no call is waiting for was never sent, and is left out."""
        if call_id not in self._running:
            return
        self._running.remove(call_id)
        self.messages.append({"role": "user", "content": [tool_result(call_id, content, failed)]})
        if not self._running:
            self.messages += self._held_back
            self._held_back = []

    def interrupt(self) -> None:
        """Give each tool call that is still running the agent's stand-in for a result."""
        for call_id in self._running.copy():
            self.add_result(call_id, self._interrupted, failed=True)

    def replace(self, messages: Iterable[Json]) -> None:
        """Put other messages in place of all so far. An empty list also ends the wait for results."""
        self.messages = list(messages)
        self._thread = None
        if not self.messages:
            self._running, self._held_back = [], []

    def add_call(
        self,
        parts: list[Json],
        options: Options,
        *,
        time: Json = None,
        usage: Usage | None = None,
        error: str | None = None,
    ) -> None:
        """Add a call on the messages so far. Its reply has these parts, and joins them unless it is empty."""
        self.interrupt()
        if self._thread is None or self._thread_setup != (self.system, self.tools):
            self._thread = Thread(self._builder, self.system, self.tools)
            self._thread_setup, self._in_thread = (self.system, self.tools), 0
        self._thread.add(*self.messages[self._in_thread :])
        reply = [{"role": "assistant", "content": parts}] if parts else []
        self._thread.add_reply(
            *reply, usage=usage, time=time, error=error, options=options, incomplete=self.incomplete
        )
        self.messages += reply
        self._in_thread = len(self.messages)
        self._running = [part["id"] for part in parts if part.get("type") == "tool_use"]


def reply_parts(thinking: Json = None, text: Json = None) -> list[Json]:
    """The parts for a reply's reasoning and its text, without an empty one."""
    parts = [{"type": "thinking", "thinking": thinking}] if thinking else []
    return [*parts, {"type": "text", "text": text}] if text else parts
