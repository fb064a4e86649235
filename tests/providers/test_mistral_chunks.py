import pytest
from support import assistant, recorded, user

import ctxtrace

TEXT = {"type": "text", "text": "Five days."}
CITED = {"type": "reference", "reference_ids": [1, "a"]}
RESOURCE = {"type": "resource", "uri": "file:///faq", "content": TEXT}
IMAGE = {"type": "image_url", "image_url": "https://shop.example/a.png"}
LINK = {"type": "resource_link", "uri": "file:///faq"}


def sections(message):
    return recorded({"model": "mistral-large-latest", "messages": [message]}).steps[0].sections


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (assistant([TEXT, CITED]), [("history", "Five days."), ("history", "[1, a]")]),
        (assistant([{"type": "thinking", "thinking": [TEXT, CITED]}]), [("reasoning", "Five days.[1, a]")]),
        (user([RESOURCE]), [("retrieval", "Five days.")]),
        (user([LINK]), [("retrieval", "file:///faq")]),
        ({"role": "tool", "content": [RESOURCE]}, [("tool_results", "file:///faq\nFive days.")]),
    ],
)
def test_a_chunk_has_its_source_with_or_without_content(message, expected):
    assert [(each.source, each.text) for each in sections(message)] == expected
    ctxtrace.configure(content=False)
    hidden = sections(message)
    assert [each.source for each in hidden] == [source for source, _ in expected]
    assert not any("faq" in each.text or "Five" in each.text for each in hidden)


def test_a_resource_may_be_an_image():
    (section,) = sections(user([RESOURCE | {"content": IMAGE}]))
    assert (section.source, section.block.opaque) == ("retrieval", True)
