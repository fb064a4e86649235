"""Stops a call that is on its way to OpenAI or Anthropic with another provider's key or model.

`ctxtrace run` takes an unset base-address variable to mean the SDK's default. A program may have had a
fallback of its own, as in `process.env.OPENAI_BASE_URL ?? "https://api.deepseek.com"`. The provider would
refuse such a call, but only after it had been sent the key and the context.
"""

from collections.abc import Mapping

import msgspec

from ctxtrace.patterns import lazy_pattern

_OTHER_MODELS = (
    r".*/|(?!ft:).*:|abab|baichuan|codestral|command|deepseek|doubao|ep-\d|ernie|gemini|gemma|glm|gpt-oss|grok"
    r"|hunyuan|kimi|llama|minimax|mi[sx]tral|moonshot|phi-?\d|qwen|qwq|sonar|step-\d|yi-"
)
_OTHER_KEYS = r"AIza|csk-|fw_|gsk_|hf_|nvapi-|pplx-|sk-or-|xai-|sk-[\da-f]{32}$"
_FOREIGN = {
    "api.openai.com": (lazy_pattern(f"(?i){_OTHER_MODELS}|claude"), lazy_pattern(f"{_OTHER_KEYS}|sk-ant-")),
    "api.anthropic.com": (lazy_pattern(f"(?i){_OTHER_MODELS}|gpt-"), lazy_pattern(f"{_OTHER_KEYS}|sk-proj-")),
}
"""For each host, how the names of other providers' models start, and how their keys do."""
_KEYS_REMEMBERED = 1000


class _Named(msgspec.Struct):
    model: str = ""


class CallChecker:
    """Checks the key and the model of each request to one host."""

    def __init__(self, host: str) -> None:
        self._foreign = _FOREIGN.get(host)
        self._cleared: set[int] = set()
        """The hashes of the keys that have come with one of the host's models. Their calls are not parsed."""

    def is_misdirected(self, headers: Mapping[str, str], body: bytes) -> bool:
        """Whether a request is plainly meant for another provider. `body` is empty if it is not JSON."""
        key = headers.get("x-api-key") or headers.get("authorization", "").rpartition(" ")[2]
        if self._foreign is None or hash(key) in self._cleared:
            return False
        try:
            model = msgspec.json.decode(body, type=_Named).model
        except (ValueError, RecursionError):
            model = ""
        other_model, other_key = self._foreign
        if other_model.match(model) or other_key.match(key):
            return True
        if model and len(self._cleared) < _KEYS_REMEMBERED:
            self._cleared.add(hash(key))
        return False
