"""What each provider's request format means. Later stages read the results and never a provider's keys.

To add a format, write a module with a `PROVIDER` (see `provider.py`) and list it here.
"""

from ctxtrace.providers import anthropic, bedrock, bedrock_invoke, gemini, openai_chat, openai_responses

# A value is offered to each in turn, because one history may mix formats. The first that knows it wins.
PROVIDERS = (
    openai_chat.PROVIDER,
    anthropic.PROVIDER,
    openai_responses.PROVIDER,
    bedrock.PROVIDER,
    gemini.PROVIDER,
    bedrock_invoke.PROVIDER,
)
