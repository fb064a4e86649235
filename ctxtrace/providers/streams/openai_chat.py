"""OpenAI Chat chunks, with the habits of compatible hosts."""

from ctxtrace.model import Json
from ctxtrace.providers.streams.deltas import Fold, merge

_JOINED = frozenset(
    "content refusal reasoning reasoning_content arguments input text summary data transcript".split()  # noqa: SIM905
)


class Chunks(Fold):
    def __init__(self) -> None:
        self._body: dict[str, Json] = {}
        self._choices: dict[int, _Choice] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        match event:
            case {"choices": [{"delta": _}, *_]} | {"object": "chat.completion.chunk"} | {"choices": []}:
                return True
        return False

    def add(self, event: dict[str, Json]) -> None:
        self._body |= {key: value for key, value in event.items() if value}
        for chunk in event.get("choices") or ():
            index = int(chunk.get("index") or 0)
            if index not in self._choices:
                self._choices[index] = _Choice()
            self._choices[index].add(chunk)
            if chunk.get("finish_reason"):
                self.stopped = all(choice.own.get("finish_reason") for choice in self._choices.values())

    def body(self) -> dict[str, Json]:
        choices = [self._choices[index].body() for index in sorted(self._choices)]
        body: dict[str, Json] = self._body | {"object": "chat.completion", "choices": choices}
        body.pop("obfuscation", None)  # padding
        match body:
            case {"x_groq": {"usage": usage}} | {"choices": [{"usage": dict(usage)}, *_]}:
                body.setdefault("usage", usage)
        return body


class _Choice:
    def __init__(self) -> None:
        self.own: dict[str, Json] = {}
        self._message: dict[str, Json] = {"role": "assistant", "content": None}
        self._parts: list[Json] = []
        self._calls: dict[int | None, dict[str, Json]] = {}

    def add(self, chunk: dict[str, Json]) -> None:
        rest = dict(chunk)
        delta = dict(rest.pop("delta", None) or ())
        merge(self.own, rest)
        for call in delta.pop("tool_calls", None) or ():
            self._add_call(dict(call))
        for detail in delta.pop("reasoning_details", None) or ():
            _continue(self._message.setdefault("reasoning_details", []), detail)
        if isinstance(delta.get("content"), list):  # Mistral's thinking
            for part in delta.pop("content"):
                _continue(self._parts, part)
        merge(self._message, delta, _JOINED)

    def body(self) -> dict[str, Json]:
        message = dict(self._message)
        if self._parts:
            text = message["content"]
            message["content"] = self._parts + ([{"type": "text", "text": text}] if text else [])
        return self.own | {"message": message}

    def _add_call(self, delta: dict[str, Json]) -> None:
        """Some hosts give no index, or the same one to every call."""
        index = delta.pop("index", None)
        call, own_id = self._calls.get(index), delta.get("id")
        is_named = (delta.get("function") or {}).get("name")
        if call is None or (is_named and (own_id != call.get("id") if own_id else index is None)):
            call = self._calls[index] = {}
            self._message.setdefault("tool_calls", []).append(call)
        merge(call, delta, _JOINED)


def _continue(items: list[Json], delta: dict[str, Json]) -> None:
    """Add to the last item if this is more of it. Encrypted data comes whole."""
    if "data" in delta or not items or any(items[-1].get(key) != delta.get(key) for key in ("type", "index")):
        items.append({})
    merge(items[-1], delta, _JOINED)
