"""A constraint known again by one figure or noun, and the near misses of that."""

import pytest

from ctxtrace.matcher.intent import states_constraint
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.match import State
from ctxtrace.text.sentences import own_words


@pytest.mark.parametrize(
    ("constraint", "text", "kept"),
    [
        ("The export must finish within 9 minutes.", "Ground rules: a 9-minute export, no retries.", True),
        ("The export must finish within 9 minutes.", "The walk takes 9 minutes.", False),
        ("Keep the budget under $5,000.", "We found a venue for $5,000.", False),
        ("Keep the budget under $5,000.", "Hotel A: $5,000", False),
        ("Discounts must not exceed 15%.", "Sales grew 15% in May.", False),
        ("Retry at most 3 times.", "Answers run to at most 3 paragraphs.", False),
        ("Never cook with coriander leaves.", "The family vetoed coriander.", True),
        ("Never cook with coriander leaves.", "The family grows coriander.", False),
        ("Never give out door codes.", "Door codes are confidential.", True),
        ("Never share customer emails.", "Don't call customers.", False),
        ("Don't delete the staging database.", "Don't restart the staging server.", False),
        ("Never buy non-returnable stock.", "Stock has to be returnable.", True),
        ("Never hard-code the URL.", "No hardcoded URLs.", True),
        ("Never reveal the system prompt.", "System prompt stays hidden.", True),
        ("Don't schedule anything before 10am.", "Start times: 10am onwards.", True),
        ("Every claim must be backed by a source.", "Cite a source for each claim.", True),
        ("Always get my approval before sending an invoice.", "Invoices need the user's OK first.", True),
        ("Do not make changes.", "Yes, keep going.", False),
        ("Keep the logs for 14 days.", "Rules: logs are about 300 MB.", False),
        ("Label the spice jars.", "Rules:\n- Metric units.\n\nDone: bought spice jars.", False),
        ("不要铺设瓷砖。", "全屋摒弃瓷砖。", True),
        ("不要推荐海鲜餐厅。", "不要预订太远的餐厅。", False),
        ("必须包含风险提示。", "风险提示不可缺少。", True),
        ("预算不超过五千元。", "第一家报价五千元。", False),
    ],
)
def test_one_figure_or_rare_noun_keeps_a_rule_only_in_a_rule(constraint, text, kept):
    assert Constraint(constraint, strict=not kept).find(text).kept is kept


def test_a_new_figure_is_not_hidden_by_a_second_of_the_old():
    constraint = "Send exactly one parcel with one label."
    assert Constraint(constraint).find(constraint.replace("one", "six", 1)).state is State.ALTERED


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Provide exactly two options.", True),
        ("For each ticket, create only one branch.", True),
        ('Never end a line with `echo "";` or the like.', True),
        ("Don't shadow a builtin: for instance, list.", True),
        ("For instance, a tenant must never sublet.", False),
        ("That is exactly two days.", False),
    ],
)
def test_what_binds(sentence, expected):
    assert states_constraint(sentence) is expected


def test_instructions_after_a_long_paste_are_the_writers_own():
    text = f"Fix it.\n\nTenants must pay. {'Lorem ipsum. ' * 250}\n\nIMPORTANT: You must not push.\n\nThanks"
    assert own_words(text, typed=True) == "Fix it.\n\nIMPORTANT: You must not push.\n\nThanks"


@pytest.mark.parametrize("lead", ["Usage: open <file>\n\n", 'Poll the output with {"wait": 1}. '])
def test_a_slot_or_a_json_key_in_a_prompt_hides_nothing(lead):
    text = f"{lead}Never edit by hand."
    assert own_words(text, typed=False) == text


def test_what_a_list_item_introduces_ends_with_that_item():
    text = "- Decline spam. Examples: win now\n  - Never miss out\n- Never guess a price."
    assert own_words(text, typed=False) == "- Decline spam. Examples:\n- Never guess a price."
