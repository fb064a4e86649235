"""What each provider's request format means. Later stages read the results and never a provider's keys.

The formats are in `formats/`. Every other module here serves them all. To add a format, write a module there
with a `PROVIDER` (see `provider.py`) and list it here.
"""

from ctxtrace.providers.formats import (
    anthropic,
    bedrock,
    bedrock_invoke,
    cohere,
    dashscope,
    gemini,
    gemini_interactions,
    mistral,
    ollama,
    openai_chat,
    openai_responses,
    text_completions,
)

# A value is offered to each in turn, because one history may mix formats. The first that knows it wins, so a
# format stands before any that would take its values for their own.
PROVIDERS = (
    ollama.PROVIDER,  # before OpenAI Chat, which takes any of LangChain's messages
    mistral.PROVIDER,  # before OpenAI Chat, which takes any usage with `prompt_tokens`
    openai_chat.PROVIDER,
    text_completions.PROVIDER,  # after the routes that end in `/chat/completions` and `/agents/completions`
    anthropic.PROVIDER,
    gemini_interactions.PROVIDER,  # before OpenAI Responses, which has calls of the same types
    openai_responses.PROVIDER,
    cohere.PROVIDER,
    bedrock_invoke.PROVIDER,  # before Converse, which Nova's replies resemble
    bedrock.PROVIDER,
    gemini.PROVIDER,
    dashscope.PROVIDER,
)
