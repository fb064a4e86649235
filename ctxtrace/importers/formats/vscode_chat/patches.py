"""Replays the patches in which VS Code saves a chat since version 1.109.

The first line holds the whole chat as it then was. Each later line changes the value at a path, `k`.
"""

from ctxtrace.importers.log import Log
from ctxtrace.model import Json

WHOLE, _SET, _PUSH, _DELETE = range(4)
"""The values of a line's `kind`."""


def chats_in(log: Log) -> list[Json]:
    """The chats in a file, each in its final state. A file without patches has them as they are."""
    chats: list[Json] = []
    for record in log:
        with log.tolerating():
            if "kind" not in record:
                chats.append(record)
            elif record["kind"] == WHOLE:
                chats = [record["v"]]
            elif record["kind"] in (_SET, _PUSH, _DELETE):
                _apply(record, chats[-1])
            else:
                log.unknown[f"kind {record['kind']}"] += 1
    return chats


def _apply(patch: Json, chat: Json) -> None:
    """Change the chat in place. A push first drops the list's items from the index `i` on, if it has one."""
    if not patch["k"]:
        return
    *path, key = patch["k"]
    holder = chat
    for step in path:
        holder = holder[step]
    if patch["kind"] != _PUSH:
        holder[key] = patch.get("v")
        return
    items = (holder.get(key) if isinstance(holder, dict) else holder[key]) or []
    items[patch.get("i", len(items)) :] = patch.get("v") or []
    holder[key] = items
