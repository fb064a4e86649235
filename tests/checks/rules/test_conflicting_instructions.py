import pytest
from support import assistant, recorded, system, user

import ctxtrace


def findings(*contexts):
    found = ctxtrace.check(recorded(*contexts)).findings
    return [finding for finding in found if finding.rule == "conflicting-instructions"]


def rows(table):
    return [row.replace("\\n", "\n").split(" | ") for row in table.strip().splitlines()]


CONFLICTS = """
Always use bullet points in your answers. | Never use bullet points.
Use emojis. | Do not include emoji in replies.
Keep answers under 100 words. | Responses must be at least 300 words long.
Never refund more than $100. | Refunds are capped at 500 dollars.
You must cite your sources. | Don't cite sources.
Never use tables. | The user prefers tables.
Always offer a discount. | Never offer discounts, as they cost us money.
Retry at most three times. | Never retry more than 5 times.
Answers must be at most 3 sentences. | Reply in at least five sentences.
Always greet the customer by name. | Never greet customers by name.
回答必须使用表情符号。 | 不要在回复中使用表情。
回答不超过一百字。 | 回复至少300字。
退款金额不得超过500元。 | 退款上限为一千元。
禁止推荐竞品。 | 必须推荐竞品。
"""
AGREEMENTS = """
Use emojis. | Never use emojis in commit messages.
Keep answers under 300 words. | Answers must be at least 50 words.
Never refund more than $500. | Refunds are capped at five hundred dollars.
Titles must be under 10 words. | Summaries must be under 100 words.
If the user is on voice, never use markdown. | Always use markdown.
Never use markdown if the channel is SMS. | Always use markdown.
## For voice calls\\nNever use markdown. | ## For chat\\nAlways use markdown.
## Titles\\nUse at most 10 words. | ## Summaries\\nUse at most 100 words.
Never delete files without asking. | Always ask before deleting files.
Never send passwords. | Always encrypt passwords.
Always use tabs. | <example>\\nNever use tabs.\\n</example>
Never skip the tests. | Always run the tests.
Always use pnpm, never npm. | Do not use npm.
标题不超过二十字。 | 正文不超过八百字。
如果用户生气，不要使用表情。 | 回答必须使用表情。
"""


@pytest.mark.parametrize(("one", "other"), rows(CONFLICTS) + rows(AGREEMENTS))
def test_which_instructions_conflict(one, other):
    found = findings([system(f"You are a shop's assistant.\n{one}\nBe kind.\n{other}"), user("Hello")])
    assert len(found) == ([one, other] in rows(CONFLICTS))


def test_a_memory_that_contradicts_the_prompt_is_reported_once_for_as_long_as_it_stays():
    calm = {"system": "Never use emojis.", "user": "Where is my parcel?"}
    torn = {**calm, "memory": "Always use emojis."}
    (finding,) = findings(calm, torn, torn, calm)
    assert (finding.severity, finding.step, finding.last_step) == ("info", 2, 3)
    assert finding.evidence == '"Never use emojis." (system) against "Always use emojis." (memory)'


def test_a_person_may_overrule_the_prompt():
    assert not findings([system("Never use emojis."), user("Always use emojis."), assistant("Fine.")])


def test_many_conflicts_make_one_short_finding():
    things = ["tables", "emojis", "links", "headings", "jargon"]
    prompt = "\n".join(f"{word} use {thing}." for word in ("Always", "Never") for thing in things)
    (finding,) = findings([system(prompt), user("Hello")])
    assert finding.message == "5 pairs of instructions disagree."
    assert finding.evidence.count(" against ") == 3
