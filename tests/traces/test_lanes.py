import pytest
from crowds import crowd, misplaced
from support import assistant, command, recorded, replayed, system, tool_turn, user

import ctxtrace

LEAD = system("You lead a clean-up of the code base. Hand searches to a helper, and report what changed.")
HELPER = system("Locate things in the repository. Give their paths briefly.")
TITLER = system("Write a title of five words for this chat.")


def growing(prompt, request, steps):
    """The contexts of an agent that makes one tool call a step."""
    contexts = [[prompt, user(request)]]
    for number in range(1, steps):
        contexts.append(contexts[-1] + tool_turn("read", {"for": request, "page": number}, "ok"))
    return contexts


MAIN, SUB, TWIN = (
    growing(LEAD, "Remove old flags.", 4),
    growing(HELPER, "Find A.", 2),
    growing(HELPER, "Find B.", 2),
)
SUMMARY = user("Summary of the conversation so far:\nThree flags are gone.")
TALK = [
    user("Plan three days in Kyoto for $900."), assistant("Day 1: Fushimi Inari, then Gion."),
    user("Add a tea ceremony."), assistant("Added the Camellia tea house."), user("What about trains?"),
]  # fmt: skip
TRIP = [[LEAD, *TALK[:end]] for end in (1, 3, 5)]
RECAP = "The traveller wants Kyoto on $900, with Fushimi Inari, Gion and a tea ceremony at the Camellia."
RUNS = {
    "a side call on the same history": ([*MAIN[:2], [TITLER, *MAIN[1][1:]], *MAIN[2:]], "main main side-1 main main"),
    "a side call at the end": ([*MAIN[:2], [TITLER, *MAIN[1][1:], user("Title?")]], "main main side-1"),
    "a subagent": ([*MAIN[:2], *SUB, *MAIN[2:]], "main main sub-1 sub-1 main main"),
    "parallel runs of one agent": ([*MAIN[:3], SUB[0], TWIN[0], SUB[1], TWIN[1]], "main main main sub-1 sub-2 sub-1 sub-2"),
    "a subagent called twice": ([*MAIN[:2], *SUB, MAIN[2], *TWIN, MAIN[3]], "main main sub-1 sub-1 main sub-2 sub-2 main"),
    "a trim": ([*MAIN[:3], [LEAD, *MAIN[3][-4:]]], "main main main main"),
    "a compaction": ([*MAIN[:3], [LEAD, SUMMARY, user("Go on.")]], "main main main main"),
    "a compaction that pins the request": ([*MAIN[:3], [*MAIN[0], SUMMARY]], "main main main main"),
    "a compaction after a summary call": ([*MAIN[:3], [TITLER, *MAIN[2][1:]], [LEAD, SUMMARY]], "main main main side-1 main"),
    "a lost system prompt": ([*MAIN[:2], MAIN[2][1:]], "main main main"),
    "a system prompt lost from named parts": ([{"system": LEAD["content"], "docs": "A.", "query": "A?"}, {"docs": "B.", "query": "B?"}], "main main"),
    "a rewind": ([*MAIN, [*MAIN[1], user("Stop, keep them.")], [*MAIN[1], user("Stop, keep them."), assistant("Kept."), user("Bye")]], "main main main main branch-1 branch-1"),
    "examples ahead of each question": ([[LEAD, user("Flag X?"), assistant("Old."), user(f"Flag {name}?")] for name in "ABCD"], "main main main main"),
    "a question asked twice": ([[LEAD, user(f"What is flag {name}?")] for name in "ABCAD"], "main main main main main"),
    "no history at all": ([[LEAD, user(f"What is flag {name}?")] for name in "ABC"], "main main main"),
    "a clock": ([[system(f"It is 10:0{n}. {LEAD['content']}"), *MAIN[n][1:]] for n in range(3)], "main main main"),
    "another conversation": ([*MAIN[:3], *growing(LEAD, "Rename the module.", 2)], "main main main sub-1 sub-1"),
    "a like request": ([*TRIP, [LEAD, user("Plan three days in Osaka for $900.")]], "main main main side-1"),
    "a summary with no heading": ([*TRIP, [LEAD, user(RECAP), assistant("Noted."), user("Book the flights.")]], "main main main main"),
    "a summary and a request in one message": ([*TRIP, [LEAD, user(f"{RECAP}\n\nBook the flights.")]], "main main main main"),
    "a summary in the prompt": ([*TRIP, [system(f"{LEAD['content']}\n{RECAP}"), user("Book the flights.")]], "main main main main"),
    "a summary that kept nothing": ([*TRIP, [LEAD, user("They talked."), user("Book the flights.")]], "main main main main"),
    "a compaction that takes the prompt too": ([*MAIN[:3], [SUMMARY]], "main main main main"),
    "all history lost": ([*TRIP, [LEAD, user("好的，继续吧。")]], "main main main main"),
    "an edited prompt": ([*MAIN[:2], [system("You lead a clean-up of the code base. Be brief."), *MAIN[2][1:]]], "main main main"),
    "another role after the same preamble": (
        [[system(f"{LEAD['content']} You are the {role}."), *MAIN[n][1:]] for n, role in enumerate(["planner", "tester", "planner"])],
        "main side-1 main",
    ),
    "users who come back with stored history": (
        [[LEAD, user(f"What is flag {name}?"), assistant(f"{name} is old."), user("Thanks")] for name in "ABC"],
        "main side-1 side-2",
    ),
    "two turns in a row that are retried": ([*TRIP[:2], *TRIP[1:], TRIP[2]], "main main main main main"),
    "two users who have the same chat": ([*TRIP[:2], *TRIP[:2]], "main main branch-1 branch-1"),
    "two transcripts that grow": (
        [[LEAD, user(f"User: What does the flag {name} switch on?\n{more}")] for more in ("", "Assistant: Logs.\nUser: Why?") for name in "AB"],
        "main sub-1 main sub-1",
    ),
    "a question aside": (
        [MAIN[0], [*MAIN[0], assistant("Done."), user("Guess my next request.")], [*MAIN[0], assistant("Done."), user("Commit.")]],
        "main branch-1 main",
    ),
    "two chats that end alike": (
        [[LEAD, user(ask), *more] for ask in ("Find A.", "Find B.") for more in ([], [assistant("ok"), user("thanks")])],
        "main main sub-1 sub-1",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("contexts", "lanes"), RUNS.values(), ids=RUNS)
def test_lanes(contexts, lanes):
    trace = recorded(*contexts)
    assert [step.lane for step in trace.steps] == lanes.split()
    for lane in trace.lanes.values():
        assert [step.previous for step in lane] == [None, *lane[:-1]]


@pytest.mark.parametrize("seed", [10, 22, 26, 33, 35, 48, 56, 57, 58, 74, 88])
def test_users_and_agents_each_get_a_lane(seed):
    _, trace, lanes = crowd(seed)
    assert misplaced(trace, lanes) == []


def test_two_users_who_ask_one_agent_the_same_after_a_handover_stay_apart():
    def call(prompt, tool, *turns):
        tools = [{"type": "function", "function": {"name": tool}}]
        return {"model": "gpt-4o", "tools": tools, "messages": [system(f"Be kind. {prompt}"), *turns]}

    openings = [
        [user(f"I am {name}."), assistant("Hello."), user("My VPN is down.")] for name in ("Ada", "Bo")
    ]
    routed = [call("Route them.", "transfer", *turns[:end]) for turns in openings for end in (1, 3)]
    helped = [call("Fix things.", "ping", *turns, *tool_turn("transfer", {}, "ok")) for turns in openings]
    assert len(recorded(*routed, *helped).lanes) == 4


def test_unrelated_single_calls_stand_alone_in_one_lane():
    trace = recorded(*([LEAD, user(text)] for text in ("Where is flag A?", "ok", "Sum up this chat: hi.")))
    assert [(step.lane, step.stands_alone) for step in trace.steps] == [("main", n > 0) for n in range(3)]


def test_a_declared_goal_keeps_a_wiped_history_in_its_lane():
    trace = recorded(*TRIP, [LEAD, user("Book the flights.")], goal=TALK[0]["content"])
    assert list(trace.lanes) == ["main"]


def test_reports_list_only_the_first_lanes():
    trace = recorded(
        *(
            [system(f"Be brief.\n\n## User profile\nAccount: {n}"), user("Plan a trip to Kyoto.")]
            for n in range(23)
        )
    )
    for words in (["tokens"], ["check", "--explain"], ["blame", "Be brief."]):
        assert "and 3 more lanes" in command(words[0], trace.id, *words[1:]).out


def test_agent_names_and_separates_lanes():
    calls = [{"parts": MAIN[0]}, {"parts": MAIN[1], "agent": "critic"}, {"parts": MAIN[2]}]
    assert [step.lane for step in replayed(calls)[0].steps] == ["main", "critic", "main"]


def test_a_declaration_holds_in_its_lane_until_the_task_changes():
    calls = [
        {"parts": MAIN[0], "task": "flags", "goal": "Remove old flags.", "window": 900},
        {"parts": SUB[0]},
        {"parts": MAIN[1]},
        {"parts": MAIN[2], "task": "next"},
    ]
    declared = [(step.declared.goal, step.declared.window) for step in replayed(calls)[0].steps]
    assert declared == [("Remove old flags.", 900), (None, None), ("Remove old flags.", 900), (None, 900)]


def test_a_wrappers_goal_is_not_imposed_on_a_busier_subagent():
    with ctxtrace.dump_context("run", goal="Remove old flags."):
        for context in (MAIN[0], *growing(HELPER, "Find A.", 3), MAIN[1]):
            ctxtrace.dump_context(parts=context)
    assert [bool(step.declared.goal) for step in ctxtrace.load("run").steps] == [
        True,
        False,
        False,
        False,
        True,
    ]


def test_goal_and_constraints_parts_declare_themselves():
    step = recorded({"goal": "Book a hall", "constraints": ["No Mondays"], "query": "Hi"}).steps[0]
    assert (step.declared.goal, step.declared.constraints) == ("Book a hall", ["No Mondays"])


def test_a_wrapper_speaks_for_the_lane_that_holds_most_of_its_words():
    with ctxtrace.dump_context("run", goal="Refund order 42", constraints=["Never refund over $500"]):
        for prompt in (
            "Rewrite the question as a search query, with no punctuation at all.",
            "Never refund over $500.",
        ):
            ctxtrace.dump_context(parts=[system(prompt), user("Refund order 42")])
    assert ctxtrace.check("run").findings == []


def test_a_summary_that_was_just_written_resumes_the_lane_though_it_stands_as_a_reply():
    summary = assistant("## Objective\n- Remove the old flags.\n\n## Next Move\n1. Read page 4.")
    summariser = [system("Sum up this transcript."), user("[User]: Remove old flags.\n[Tool result]: ok")]
    resumed = [LEAD, user("What did we do so far?"), summary, user("Take the next step, or ask if unsure.")]
    calls = [
        *({"parts": parts} for parts in MAIN),
        {"parts": summariser, "response": summary},
        {"parts": resumed},
    ]
    assert [step.lane for step in replayed(calls)[0].steps[3:]] == ["main", "side-1", "main"]


def test_a_lane_may_open_with_passages_and_no_turn():
    passages = user(f"<context>\n{TALK[1]['content']} {RECAP}\n</context>")
    answered = [LEAD, passages, assistant(RECAP), user("Reply in JSON.")]
    trace = recorded([LEAD, passages], answered, [LEAD, user(RECAP), user("What about trains?")])
    assert [step.lane for step in trace.steps[:2]] == ["main", "main"]
