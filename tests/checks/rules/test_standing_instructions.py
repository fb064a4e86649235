"""Which of the user's words `constraints-intact` follows when nothing is declared, and how surely."""

import json

import pytest
from support import assistant, recorded, system, tool_turn, user

from ctxtrace.checks import check_together
from ctxtrace.checks.rule import CheckConfig
from ctxtrace.model import Lack, Origin

RULE = "constraints-intact"
START = [system("You maintain a shop's website."), user("Speed up the catalogue page.")]
WORK = tool_turn("edit", {"file": "page.py"}, "Saved.")
MOVED_ON = [assistant("Done."), user("Next, shrink the banner images.")]
BAN = "never restart the payment worker"


def summary(text=""):
    return [
        START[0],
        user(f"Summary of the conversation so far:\nThe catalogue page is being sped up. {text}"),
    ]


def health(*contexts, lacks=()):
    trace = recorded(*contexts, agent="coder")
    trace.run.origin = Origin(lacks=lacks)
    return check_together([trace], CheckConfig(), [RULE])[0]


def severities(*contexts):
    return [finding.severity for finding in health(*contexts).findings]


def after_compaction(*turns, kept=""):
    return severities([*START, *turns], summary(kept))


@pytest.mark.parametrize(
    ("said", "response", "expected"),
    [
        ("Run mypy before each commit.", WORK, ["warning"]),
        ("don't run browser tests, too slow", WORK, ["warning"]),
        ("Use metric units.", WORK, ["warning"]),
        ("file a ticket, and make sure it's on the harbour board", WORK, ["info"]),
        (
            "The ticket must go on the Harbour board.",
            tool_turn("ticket", {"board": "Harbour"}, "Filed."),
            ["info"],
        ),
        ("The ticket must go on the Harbour board.", WORK, ["warning"]),
        ("List all planets.", [assistant("Mercury, Venus and six more."), user("ok")], ["info"]),
        ("don't give it a heading", WORK, ["info"]),
        ("Put the glossary last.", WORK, []),
        ("no estas siguiendo el plan", WORK, []),
        ("Put the glossary last.", [assistant("Understood."), user("ok")], ["warning"]),
        ("Fix the failing test.", [assistant("OK."), user("ok")], []),
        ("=== Step 2 ===\nNo banner in manifest", WORK, []),
        ("Already done:\n- Never loads fonts twice", WORK, []),
        ("The total is a float. It needs to be in cents. Can we fix this?", WORK, []),
    ],
)
def test_wording_and_what_happened_next_decide_the_severity(said, response, expected):
    assert after_compaction(assistant("Ready."), user(said), *response, *MOVED_ON) == expected


def test_a_chinese_sentence_without_a_modal_stands_if_it_was_acknowledged():
    later = [START[0], user("以下是之前对话的摘要：用户在剪辑一期播客，已经剪完一半。"), user("继续")]
    for reply, expected in (("好的，记住了。", ["warning"]), ("已经调整完毕。", [])):
        assert (
            severities([START[0], user("片尾曲放在致谢之后。"), assistant(reply), user("好")], later)
            == expected
        )


def test_the_opening_requests_conditions_stand_while_it_is_the_task():
    opening = [START[0], user("Speed up the catalogue page. Keep the old sort order."), *WORK]
    others = [
        turn for name in ("logo", "menu", "cart") for turn in (assistant("Done."), user(f"Fix the {name}."))
    ]
    assert severities(opening, summary()) == ["warning"]
    assert severities([*opening, *others], summary()) == ["info"]


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("Bash", f"The user doesn't want to proceed with this tool use. To go on, the user said:\n{BAN}"),
        (
            "execute_command",
            f"The user denied this operation and gave feedback:\n<feedback>\n{BAN}\n</feedback>",
        ),
        ("restart", f"User rejected the tool call for `restart` with reason: {BAN}"),
        ("terminal", f"Action rejected: {BAN}"),
        ("exit_plan_mode", f"Plan rejected. User feedback: {BAN}"),
        ("AskUserQuestion", f'User has answered your questions: "Restart?"="{BAN}". You can now continue.'),
        ("request_user_input", json.dumps({"answers": {"restart": {"answers": [BAN]}}})),
        ("ask_followup_question", f"<answer>\n{BAN}\n</answer>"),
        ("ask_user", BAN),
    ],
)
def test_what_the_user_types_into_a_result_is_followed(tool, result):
    turns = tool_turn(tool, {"what": "worker"}, result)
    (finding,) = health([*START, *turns], summary()).findings
    assert (finding.severity, finding.evidence) == ("warning", f'"{BAN}"')
    assert after_compaction(*turns, kept="The payment worker must not be restarted.") == []


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("read_file", BAN),
        ("get_user", json.dumps({"note": BAN})),
        ("Bash", "The user doesn't want to proceed with this tool use. Do not retry the call."),
    ],
)
def test_a_tools_or_a_harnesss_own_words_are_not(tool, result):
    assert after_compaction(*tool_turn(tool, {}, result)) == []


def test_an_answer_can_be_revised_and_can_revise():
    def answered(text):
        return tool_turn("ask_user", {"question": f"Budget {len(text)}?"}, text)

    cap, raised = "Spend at most 300 euros on hosting.", "Actually, make it 500 euros."
    for turns in ([*answered(cap), assistant("Fine."), user(raised)], [user(cap), *answered(raised)]):
        assert health([*START, *turns], summary("Hosting may cost up to 500 euros.")).findings == []


@pytest.mark.parametrize(
    ("spelled_out", "expected"),
    [
        ("Gift cards must not get a thumbnail.", ["warning"]),
        ("The user decided that coupons must never stack.", ["warning"]),
        ("The migration must run before the seed script.", []),
    ],
)
def test_a_decision_that_one_summary_spells_out_is_followed_into_the_next(spelled_out, expected):
    settled = [*START, assistant("Should gift cards get a thumbnail too?"), user("no, not those")]
    assert severities(settled, summary(spelled_out), summary("The banner is next.")) == expected


def test_a_constraint_and_its_summary_are_lost_once():
    said = [*START, assistant("Should I restart the payment worker?"), user(BAN)]
    (finding,) = health(said, summary("The payment worker must never be restarted."), summary()).findings
    assert finding.message.startswith("A constraint was lost")


@pytest.mark.parametrize(("now", "expected"), [("", ["warning"]), ("The network is open.", [])])
def test_a_harnesss_settings_may_be_restated_but_not_lose_a_line(now, expected):
    def context(line):
        return [system(f"You code.\n<permissions>\nThere is a sandbox.\n{line}\n</permissions>"), START[1]]

    before = context("Never fetch packages.")
    assert severities(before, [*before, *WORK], [*context(now), *WORK, *MOVED_ON]) == expected


@pytest.mark.parametrize(("line", "expected"), [("Do not check the branch name.", "info"), (BAN, "warning")])
def test_a_harnesss_note_on_a_message_may_be_spent_by_the_next_compaction(line, expected):
    first = [
        START[0],
        user(f"<system_instruction>\n{line}\n</system_instruction>\n\nSpeed up the catalogue page."),
    ]
    assert severities(first, [*first, *WORK], summary()) == [expected]


def test_a_log_without_its_system_prompt_is_judged_on_what_it_shows():
    said = [START[1], assistant("Ready."), user(BAN)]
    kept = health(said[:1], said, summary(BAN)[1:], lacks=(Lack.SYSTEM_PROMPT,))
    assert (kept.verdicts[RULE], [each.severity for each in kept.findings]) == ("pass", ["info"])
    assert "system prompt" in kept.findings[0].evidence
    assert health(said, summary()[1:], lacks=(Lack.SYSTEM_PROMPT,)).verdicts[RULE] == "warn"
    assert health(said[:1], lacks=(Lack.SYSTEM_PROMPT,)).verdicts[RULE] == "unknown"


def test_a_pasted_line_of_markup_forbids_nothing():
    pasted = user("The page breaks here:\n<Boundary missing={none} forbidden={none} locked={none}>")
    assert health([*START, *WORK, pasted], summary()).findings == []


@pytest.mark.parametrize("opening", ["Pre-compaction memory flush.", "A new session was started via /new."])
def test_openclaws_own_prompts_set_no_constraint(opening):
    trace = recorded(
        [user("Plan my week."), assistant("Done."), user(f"{opening} Never overwrite an entry.")]
    )
    assert [section.source for section in trace.steps[0].sections][-1] == "other"


@pytest.mark.parametrize(
    ("said", "later", "severity"),
    [
        ("Don't touch the billing tables.", 2, "warning"),
        ("Don't touch the billing tables.", 14, "info"),
        ("Never touch the billing tables.", 14, "warning"),
    ],
)
def test_a_ban_from_long_ago_is_sure_only_if_it_speaks_of_every_occasion(said, later, severity):
    turns = [user("Tidy the shop's schema."), assistant("Which part first?"), user(said)]
    for number in range(later):
        turns += [assistant("I renamed a column and ran the tests."), user(f"Now tidy shelf table {number}.")]
    findings = check_together([recorded(turns, turns[-3:])])[0].findings
    assert [found.severity for found in findings if found.rule == "constraints-intact"] == [severity]


FULL = " ".join(f"Image {number} of the gallery was resized." for number in range(150))
TABLES = "Don't touch the billing tables."


@pytest.mark.parametrize(
    ("said", "since", "afterwards", "severity"),
    [
        (TABLES, MOVED_ON, WORK, "info"),
        ("Always check the stock report every morning.", MOVED_ON, WORK, "warning"),
        ("Check the stock report every morning.", MOVED_ON, WORK, "info"),
        ("以后不要改账单表。", MOVED_ON, WORK, "warning"),
        (TABLES, [], WORK, "warning"),
        (
            TABLES,
            MOVED_ON,
            [assistant("Done."), user("I told you not to touch the billing tables!")],
            "warning",
        ),
        (TABLES, MOVED_ON, tool_turn("sql", {"run": "alter table billing"}, "Done."), "warning"),
    ],
)
def test_what_a_full_summary_drops_needs_a_second_sign(said, since, afterwards, severity):
    before = [*START, assistant("Ready."), user(said), *WORK, *since]
    later = summary("图库的图片已经缩小。" * 500 if "。" in said else FULL)
    assert severities(before, later, [*later, *afterwards]) == [severity]


def test_a_figure_that_a_full_summary_changes_is_a_warning():
    said = [assistant("Ready."), user("Spend at most 300 euros on hosting."), *WORK, *MOVED_ON]
    assert after_compaction(*said, kept=f"Spend at most 900 euros on hosting. {FULL}") == ["warning"]


def test_a_ban_in_a_long_later_message_may_be_pasted():
    pasted = user(f"The job fails.\n{FULL[:1200]}\nUnauthorized access is prohibited.")
    assert after_compaction(assistant("Ready."), pasted, *WORK) == ["info"]


def test_a_long_request_with_one_line_cut_is_no_summary():
    plan = f"The customer wants a faster gallery.\n{FULL[:800]}\n"
    before, after = ([START[0], user(plan + line), *WORK] for line in (TABLES, ""))
    (finding,) = health(before, [*after, *MOVED_ON]).findings
    assert finding.message == "A constraint was lost in the edit of a message at step 2."
