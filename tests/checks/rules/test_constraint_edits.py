"""A constraint that is edited or struck out where it stands."""

import pytest
from support import assistant, recorded, system, user

import ctxtrace

ROLE = "You dispatch couriers for a chain of florists in the north of the city."
LIMIT = "Deliveries must arrive within 3 hours."
HIDDEN = {"type": "compaction", "encrypted_content": "abc"}


def messages(*contexts, **options):
    findings = ctxtrace.check(recorded(*contexts, **options)).findings
    return [finding.message for finding in findings if finding.rule == "constraints-intact"]


def test_an_echo_does_not_undo_the_edit_of_a_request():
    ask = f"Send the roses and the lilies to my aunt in Leith. {LIMIT}"
    rest = [assistant(f"Noted. {LIMIT}"), user("go on")]
    contexts = ([system(ROLE), user(text), *rest] for text in (ask, ask.replace("3", "7")))
    assert messages(*contexts) == ["A constraint was altered in the edit of a message at step 2."]


@pytest.mark.parametrize(
    ("said", "lost"),
    [("I need the same vase as in my last order.", True), ("Vases must be the same in an order.", False)],
)
def test_only_a_rule_stands_in_for_one_struck_from_the_prompt(said, lost):
    rule = "The vase must be the same for all bouquets in an order."
    contexts = ([system(prompt), user(said)] for prompt in (f"{ROLE} {rule}", ROLE))
    assert len(messages(*contexts, constraints=[rule])) == lost


@pytest.mark.parametrize(("now", "fate"), [("", "lost"), (LIMIT.replace("3", "7"), "altered")])
def test_an_old_encrypted_summary_does_not_hide_a_change_of_the_prompt(now, fate):
    contexts = ({"instructions": f"{ROLE} {rule}", "input": [HIDDEN, user("Next?")]} for rule in (LIMIT, now))
    assert messages(*contexts) == [f"A constraint was {fate} in the system prompt change at step 2."]


def test_a_long_prompt_does_not_keep_a_persons_rule_by_one_noun():
    prompt = system(f"{ROLE} {'Be kind. ' * 250}Couriers never water orchids.")
    first = user("Send flowers. Never wrap tulips, peonies, dahlias or orchids in cellophane.")
    assert len(messages([prompt, first], [prompt, user("Conversation summary: sending flowers.")])) == 1


def test_a_heading_in_the_instruction_file_does_not_keep_a_deleted_constraint():
    rule = "The main agent must read each required instruction or reference itself before acting on it."
    parts = {
        "memory": "# Agent Instructions\n\nThe tests are in the folder spec.",
        "query": "Fix the parser.",
    }
    later = parts | {"history": [user("Look at the parser."), assistant("It drops the last line.")]}
    trace = recorded(
        {"system": f"You fix bugs in a library. {rule}"} | later,
        {"system": "You fix bugs in a library."} | later,
    )
    assert ("constraints-intact", 2) in [(each.rule, each.step) for each in ctxtrace.check(trace).findings]


def test_a_rule_on_a_neighbouring_subject_does_not_stand_in_for_one_struck_from_the_prompt():
    rule = "If you add a line you must write it out with all the spaces before the code."
    said = user("When editing a file, make sure to insert the right indentation before each line.")
    assert len(messages([system(f"{ROLE} {rule}"), said], [system(ROLE), said], constraints=[rule])) == 1


def test_a_sentence_struck_from_the_middle_of_a_long_request_is_lost():
    filler = "\n\n".join(f"Shop {number} sells roses and lilies by the dozen." for number in range(40))
    asks = (f"Follow this plan.\n\n{filler}\n\n{rule}\n\n{filler}\n\nThanks" for rule in (LIMIT, ""))
    contexts = ([system(ROLE), user(ask), assistant("Starting."), user("go on")] for ask in asks)
    assert messages(*contexts) == ["A constraint was lost in the edit of a message at step 2."]
