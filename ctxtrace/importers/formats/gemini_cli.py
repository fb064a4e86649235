"""The chats that Gemini CLI saves, as `tmp/PROJECT/chats/session-*.json` or `.jsonl` in its own folder.

The older kind is one document with a list of messages. The newer is a journal of changes to that list: a
message is written again as it gains tool calls, `$rewindTo` cuts the list short, and `$set` or `$patch`
rewrites it, as after a compression. Subagents have journals of their own, which are read with the main one.
"""

from collections.abc import Iterator

from ctxtrace.importers.amend import add_lacks, merge_lanes
from ctxtrace.importers.beside import files_named, read_each
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import first, listed, texts_in
from ctxtrace.importers.log import Log
from ctxtrace.importers.shrinking import ShrinkingHistory
from ctxtrace.importers.usage import (
    reads_usage,
    token_count,
)
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage

FORMAT = "gemini-cli"
_LACKS = Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS, Lack.REASONING
_FOR_DISPLAY = "info", "error", "warning"
"""The types of message that the user is shown and the model is not."""
_INJECTED = "<session_context>", "<hook_context>", "This is the Gemini CLI.", "System: "
"""How the user messages start that Gemini CLI writes itself."""


def recognises(record: Json) -> bool:
    """Whether a record is a chat or a journal's header, or holds a message of the type `gemini`."""
    match record:
        case {"sessionId": str(), "projectHash": _} | {"type": "gemini", "id": _, "content": _}:
            return True
        case {"messages": list(messages)}:
            return any(first(message, "type") == "gemini" for message in messages)
    return False


def runs(log: Log) -> Iterator[Run]:
    """The chat and its subagents' journals as one run."""
    session = str(first(log.head[0], "sessionId") or log.stem)
    builder = RunBuilder(_parent_of(log) or session, FORMAT, exact=False, lacks=_LACKS, group="session")
    agent_names = _Chat(builder, log, {}).read()
    subagents = files_named(log.path.parent, session, "*.jsonl") if log.path else []
    read_each(subagents, builder.run, lambda sub: _Chat(builder, sub, agent_names).read())
    merge_lanes(builder.run)
    yield builder.run


def _is_subagent(log: Log) -> bool:
    return bool(log.head) and first(log.head[0], "kind") == "subagent"


def _parent_of(log: Log) -> str | None:
    """The id of the chat that started a subagent, from the path `chats/PARENT/ID.jsonl`. Else None."""
    if log.path and _is_subagent(log) and log.path.absolute().parent.parent.name == "chats":
        return log.path.absolute().parent.name
    return None


class _Chat:
    """Replays one file. Calls are added only when the list is about to be cut or rewritten, and at the end.

    Until then, a reply may still be written again with its usage and its tool calls.
    """

    def __init__(self, builder: RunBuilder, log: Log, agent_names: dict[str, str]) -> None:
        self._builder, self._log, self._agent_names = builder, log, agent_names
        self._lane = None
        if _is_subagent(log):
            id = str(first(log.head[0], "sessionId"))
            self._lane = f"{agent_names.get(id, 'agent')}-{id[:7]}"
        self._history = ShrinkingHistory(builder)
        self._messages: dict[str, Json] = {}
        """The list as it stands, by id."""
        self._added: set[str] = set()
        """The ids of the replies whose calls are in the run."""
        self._has_new_reply = False

    def read(self) -> dict[str, str]:
        """Add the file's calls to the run. Returns the names of the subagents that it started, by id."""
        for record in self._log:
            with self._log.tolerating():
                self._apply(record)
        self._add_calls()
        return self._agent_names

    def _apply(self, record: Json) -> None:
        match record:
            case {"$rewindTo": id}:
                self._add_calls()
                while self._messages and self._messages.popitem()[0] != id:
                    pass
            case {"$set": {"messages": list(messages)}} | {"messages": list(messages)}:
                self._add_calls()
                self._messages = {}
                for message in messages:
                    with self._log.tolerating():
                        self._put(message)
            case {"$patch": dict(patch)}:
                self._add_calls()
                self._patch(patch)
            case {"type": _}:
                self._put(record)
            case {"$set": _} | {"sessionId": _}:
                pass
            case _:
                self._log.unknown[next(iter(record.keys()), "empty")] += 1

    def _patch(self, patch: Json) -> None:
        """Change the content and the results of some messages, remove others, and move some to the end."""
        for update in (patch, *listed(patch.get("updates"))):
            if message := self._messages.get(update.get("id")):
                message["content"] = update.get("content", message.get("content"))
                results = {call["id"]: call["result"] for call in listed(update.get("toolCalls"))}
                for call in listed(message.get("toolCalls")):
                    call["result"] = results.get(call.get("id"), call.get("result"))
        for id in listed(patch.get("removeIds")):
            self._messages.pop(id, None)
        for id in listed(patch.get("orderIds")):
            if id in self._messages:
                self._messages[id] = self._messages.pop(id)

    def _put(self, message: Json) -> None:
        """Add a message to the list, or replace the one that has its id."""
        if message["type"] == "qwen":  # Qwen Code began as a fork, and kept this layout at first
            message = message | {"type": "gemini"}
        if message["type"] not in ("user", "gemini", *_FOR_DISPLAY):
            self._log.unknown[str(message["type"])] += 1
        id = message.get("id") or f"#{len(self._messages)}"
        self._messages[id] = message
        self._has_new_reply |= _is_call(message) and id not in self._added

    def _add_calls(self) -> None:
        """Go through the list, and add a call for each reply that has none yet."""
        if not self._has_new_reply:
            return
        self._has_new_reply = False
        self._history.replace([])
        said = [(id, each) for id, each in self._messages.items() if each["type"] in ("user", "gemini")]
        results: list[Json] = []
        follows_reply = False
        for id, message in _with_split_replies_joined(said):
            with self._log.tolerating():
                parts = _parts(message.get("content"))
                # Newer versions log results twice: in the reply's `toolCalls`, and as they were sent.
                if results and not any("functionResponse" in part for part in parts):
                    self._history.add({"role": "user", "parts": results})
                elif follows_reply and _is_call(message):  # as in older subagents' files
                    add_lacks(self._builder.run, "some tool calls and their results")
                results, follows_reply = [], message["type"] == "gemini"
                if message["type"] == "user":
                    self._add_user(parts)
                else:
                    self._add_reply(id, message, parts)
                    results = _results(message)

    def _add_user(self, parts: list[Json]) -> None:
        for text in texts_in(parts):
            if "<state_snapshot>" in text and text.rstrip().endswith(("</state_snapshot>", "```")):
                self._builder.tag(text, Source.SUMMARY, "summary")
            elif text.startswith(_INJECTED):
                self._builder.tag(text, Source.OTHER, "injected")
        if parts:
            self._history.add({"role": "user", "parts": parts})

    def _add_reply(self, id: str, message: Json, parts: list[Json]) -> None:
        """Add a `gemini` message to the context, and its call to the run if it is a new one."""
        if calls := listed(message.get("toolCalls")):
            parts = [part for part in parts if "functionCall" not in part]
            parts += [
                {"functionCall": {key: call.get(key) for key in ("id", "name", "args")}} for call in calls
            ]
        for call in calls:
            if call.get("agentId"):
                self._agent_names[str(call["agentId"])] = str(first(call, "args.agent_name name"))
        reply = {"role": "model", "parts": parts}
        if _is_call(message) and id not in self._added:
            self._added.add(id)
            options = Options(agent=self._lane, model=message.get("model"))
            self._history.add_reply(reply, _usage(message.get("tokens")), message.get("timestamp"), options)
        elif parts:
            self._history.add(reply)


def _is_call(message: Json) -> bool:
    """Whether the model wrote a message. One that Gemini CLI made up, or copied, has parts and no model."""
    if message["type"] != "gemini":
        return False
    return bool(first(message, "model tokens")) or isinstance(message.get("content"), str)


def _with_split_replies_joined(messages: list[tuple[str, Json]]) -> list[tuple[str, Json]]:
    """The messages, with tool calls that were logged apart from their reply put back in it.

    That happens when a notice is shown while the tools run. The second record then has no text or usage.
    """
    joined: list[tuple[str, Json]] = []
    for id, message in messages:
        is_rest = message.get("toolCalls") and not first(message, "content tokens thoughts")
        if is_rest and joined and joined[-1][1].get("tokens"):
            reply_id, reply = joined[-1]
            calls = listed(reply.get("toolCalls")) + message["toolCalls"]
            joined[-1] = reply_id, reply | {"toolCalls": calls}
        else:
            joined.append((id, message))
    return joined


def _parts(content: Json) -> list[Json]:
    """Content as a list of parts, without thoughts and signatures, which only some records keep."""
    parts = ({"text": part} if isinstance(part, str) else part for part in listed(content))
    unsigned = ({key: part[key] for key in part if key != "thoughtSignature"} for part in parts)
    return [part for part in unsigned if not part.get("thought") and any(part.values())]


def _results(reply: Json) -> list[Json]:
    """The parts that answer a reply's tool calls."""
    results: list[Json] = []
    last = None
    for call in listed(reply.get("toolCalls")):
        result = call.get("result")
        if isinstance(result, str):
            answer = {"id": call.get("id"), "name": call.get("name"), "response": {"output": result}}
            results.append({"functionResponse": answer})
        elif result != last:  # once outputs have been masked, each call holds the results of all
            results += _parts(result)
        last = result
    return results


@reads_usage
def _usage(tokens: Json) -> Usage | None:
    """A reply's usage, whose `input` includes cached tokens. None if it counts no input."""
    total, output = (
        token_count(tokens, "input"),
        token_count(tokens, "output") + token_count(tokens, "thoughts"),
    )
    return Usage(total, token_count(tokens, "cached"), 0, output) if total else None
