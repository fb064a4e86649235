import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtrace.text.statements import statements


def without(text, quotes):
    return "".join(each.blank if each.quote in quotes else each.text for each in statements(text))


@pytest.mark.parametrize(
    ("text", "quotes"),
    [
        ("Pay $4.50, e.g. by card. Is it due? Yes!", ["Pay $4.50, e.g. by card.", "Is it due?", "Yes!"]),
        ("预算不超过五千元。他说：“可以！”然后呢", ["预算不超过五千元。", "他说：“可以！”", "然后呢"]),
        (
            "# Rules\r\n\r\n1. Be brief.\r\n---\r\n2. Be kind",
            ["# Rules", "1. Be brief.", "---\r\n2. Be kind"],
        ),
        (
            '{"price": 500, "terms": "No cash. Cards only.", "tags": ["a", true], "note": null}',
            ['"price": 500', "No cash.", "Cards only.", '"a"', "true"],
        ),
        (
            json.dumps({"条款": "他说：“可以！”永久退款。\n欢迎", "名": "茶"}),
            ["他说：“可以！”", "永久退款。", "欢迎", '"名": "茶"'],
        ),
    ],
)
def test_what_a_statement_is(text, quotes):
    assert [each.quote for each in statements(text) if each.quote] == quotes


def test_a_paragraph_keeps_its_end_and_a_line_goes_whole():
    assert without("One. Two.\n\nThree.\nFour.", ["Two.", "Three."]) == "One. \n\nFour."


TEXTS = st.text('ab1 .。!?"\\n\n{}:,')
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=6,
)


@given(TEXTS)
def test_the_statements_add_up_to_the_text(text):
    assert "".join(each.text for each in statements(text)) == text


@given(VALUES, st.randoms(), st.booleans())
def test_json_stays_valid_without_any_of_its_statements(value, dice, is_ascii):
    text = json.dumps([value], ensure_ascii=is_ascii)
    assert without(text, []) == text
    assert isinstance(
        json.loads(
            without(text, [each.quote for each in statements(text) if each.quote and dice.random() < 0.5])
        ),
        list,
    )
