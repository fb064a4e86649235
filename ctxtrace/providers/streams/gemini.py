"""Gemini chunks. Each is a whole response that holds the next parts and the usage so far."""

from ctxtrace.model import Json
from ctxtrace.providers.streams.deltas import Fold, merge, present

_KEYS = frozenset({"candidates", "usageMetadata", "promptFeedback"})
_IN_TEXT = frozenset({"text", "thought", "thoughtSignature"})


class Chunks(Fold):
    def __init__(self) -> None:
        self._body: dict[str, Json] = {}
        self._candidates: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return not _KEYS.isdisjoint(event)

    def add(self, event: dict[str, Json]) -> None:
        self._body |= present(event)
        for chunk in event.get("candidates") or ():
            candidate = self._candidates.setdefault(chunk.get("index") or 0, {})
            candidate |= {key: value for key, value in present(chunk).items() if key != "content"}
            for part in (chunk.get("content") or {}).get("parts") or ():
                _add_part(
                    candidate.setdefault("content", {"role": "model", "parts": []})["parts"], present(part)
                )
        reasons = [own.get("finishReason") or own.get("finish_reason") for own in self._candidates.values()]
        self.stopped = all(reasons) if reasons else "blockReason" in self._body.get("promptFeedback", ())

    def body(self) -> dict[str, Json]:
        return self._body | ({"candidates": list(self._candidates.values())} if self._candidates else {})


def _add_part(parts: list[Json], part: dict[str, Json]) -> None:
    if part == {"text": ""}:
        return
    if not (parts and _continues(parts[-1], part)):
        parts.append({})
    merge(parts[-1], part, ("text",))


def _continues(last: dict[str, Json], part: dict[str, Json]) -> bool:
    """Text goes on until it turns from thought to answer, or a signature closes it."""
    are_text = all("text" in each and _IN_TEXT.issuperset(each) for each in (last, part))
    return (
        are_text and "thoughtSignature" not in last and bool(last.get("thought")) == bool(part.get("thought"))
    )
