import pytest
from support import recorded, user


@pytest.mark.parametrize(("model", "is_shown"), [("claude-opus-4-5", False), ("glm-4.6", True)])
def test_claude_codes_note_to_the_server_is_context_only_for_another_providers_model(model, is_shown):
    texts = ["x-anthropic-billing-header: cc_version=2.1.358.5d6; cch=0a1b2;", "Be brief."]
    system = [{"type": "text", "text": text} for text in texts]
    (step,) = recorded({"model": model, "system": system, "messages": [user("Hi")]}).steps
    assert [section.text for section in step.sections] == [*texts[:is_shown], "Be brief.", "Hi"]
