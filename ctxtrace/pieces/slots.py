"""Telling a provider's request from named parts, and which of its fields the model reads."""

from collections.abc import Collection

from ctxtrace.names import SOURCE_NAMED

# A request's context by slot, in the order that providers lay it out. Fingerprints depend on this table.
_SLOTS = {
    "tools": "tools functions toolConfig.tools config.tools",
    "schema": """response_format text.format output_format output_config.format outputConfig.textFormat
        generationConfig.responseSchema generationConfig.responseJsonSchema generationConfig.response_schema
        generation_config.response_schema generation_config.response_json_schema
        config.response_schema config.response_json_schema""",
    "system": "system instructions systemInstruction system_instruction config.system_instruction",
    "messages": "prompt messages input contents",
}
SLOT_OF = {path: slot for slot, paths in _SLOTS.items() for path in paths.split()}

# The keys that may stand beside each format's conversation with nothing else to mark a request.
_BESIDE = {
    "messages": {"system", "tools", "functions"},
    "input": {"instructions", "tools"},
    "contents": {"tools", "config"},
    "prompt": set(),
}

# How to answer, not what to read: never a part, even among named parts. Fingerprints depend on this too.
SAMPLING = frozenset(
    """model modelId temperature top_p top_k seed stop stop_sequences stream stream_options n
    max_tokens max_completion_tokens max_output_tokens frequency_penalty presence_penalty reasoning_effort
    tool_choice parallel_tool_calls cache_control inferenceConfig""".split()  # noqa: SIM905
)
# Keys that only a request has.
PARAMETERS = SAMPLING | frozenset(
    """response_format output_config output_format previous_response_id anthropic_version
    systemInstruction generationConfig safetySettings cachedContent toolConfig modelArmorConfig
    system_instruction generation_config safety_settings cached_content tool_config
    outputConfig guardrailConfig performanceConfig serviceTier requestMetadata promptVariables
    additionalModelRequestFields additionalModelResponseFieldPaths""".split()  # noqa: SIM905
)

_ALSO_IN_REQUESTS = {*SLOT_OF, "user", "reasoning", "thinking", "conversation"}


def is_request(keys: Collection[str]) -> bool:
    conversation = next((key for key in _BESIDE if key in keys), None)
    if conversation is None or any(key in SOURCE_NAMED and key not in _ALSO_IN_REQUESTS for key in keys):
        return False
    return not PARAMETERS.isdisjoint(keys) or set(keys) <= {conversation, *_BESIDE[conversation]}
