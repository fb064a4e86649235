import pytest
from formats import FORMATS
from support import assistant, recorded, system, tool_turn, user

import ctxtrace
from ctxtrace.analysis.tool_failures import was_cancelled
from ctxtrace.model import Block, Source

FAILURES = [
    "Error: no such order",
    "ValueError: bad date",
    "requests.exceptions.ConnectionError: refused",
    "Failed to reach the server",
    "Request timed out after 30 s",
    "Request timed out",
    "Error executing tool: no such file",
    '{"code":500,"msg":"服务器内部错误"}',
    "HTTP 503 Service Unavailable",
    '{"error": {"code": 429}}',
    '{"id": 4, "success": false}',
    "Exit code 1\npython: No module named pytest",
    "Error: permission denied for user deploy",
    "Error: user does not exist",
    "调用失败：连接超时",
    "錯誤：找不到訂單",
    "抱歉，查询失败，请稍后再试。",
    "调用 get_stock 失败：库存服务无响应",
    "【错误】仓库编号不存在",
    "无法连接到数据库",
    '{"errcode": 40001, "errmsg": "凭证无效"}',
    "OBSERVATION:\nERROR: no such path",
    "bash: pytest: command not found",
    "2 validation errors for Booking",
    "❌ Error: the seat is taken",
    "<returncode>2</returncode>\n<output>\nls: cannot access 'a'\n</output>",
]
ORDINARY = [
    '{"output":"","metadata":{"exit_code":1,"duration_seconds":0.6}}',
    "Errors are logged to the audit table.",
    "Error handling in Python: a guide",
    "Error handling is described in chapter 4.",
    '{"error": null, "rows": 3}',
    '{"job": {"error": "disk full"}, "found": true}',
    "Exit code 1\n" + "test_a.py::test_one PASSED\n" * 40,
    "Exit code 0\nError: this is the file's first line",
    "Error: sibling tool call errored",
    "Error: The user declined this edit.",
    "Error: exec command rejected by user",
    "Exit code 137\n[Request interrupted by user]\nrunning 3 tests",
    '{"error": "Tool execution was not approved."}',
    "错误：用户拒绝了此操作",
    "失败率为百分之二。",
    "没有发现失败。",
    "Process exited with code 1\nOriginal token count: 0\nOutput:\n",
    "The script returns exit code 2 when the file is missing, and prints its name.",
]


def judged(*results, steps=1):
    turns = [
        user("Look it up."),
        *(m for n, text in enumerate(results) for m in tool_turn("get", {"n": n}, text)),
    ]
    health = ctxtrace.check(recorded(*(turns[: len(turns) - 2 * back] for back in reversed(range(steps)))))
    return [
        (found.severity, found.step, found.last_step)
        for found in health.findings
        if found.rule == "failure-noise"
    ]


@pytest.mark.parametrize("text", FAILURES + ORDINARY)
def test_what_counts_as_a_failure(text):
    assert judged(text, text, text) == [("warning", 1, 1)] * (text in FAILURES)


def test_scattered_small_failures_are_info():
    assert judged(*["Error: no", "row " * 200] * 3) == [("info", 1, 1)]


def test_a_pile_that_worsens_is_one_finding():
    assert judged(*["Error: no", "row " * 200] * 3, *["Error: no"] * 4, steps=5) == [("warning", 4, 5)]


@pytest.mark.parametrize("request_", FORMATS)
def test_failures_are_found_in_each_request_format(request_):
    def verdict(*results):
        return ctxtrace.check(recorded(request_(*results))).verdicts["failure-noise"]

    failures = "查询失败：超时", "错误：仓库不存在", "Error: no such shelf"
    assert (verdict(*failures), verdict(*failures[:2], "有货。")) == ("warn", "pass")


def test_a_cancelled_call_does_not_end_a_streak():
    results = "row " * 900, "Error: a", "Error: b", "Skipped because a sibling failed", "Error: c"
    assert judged(*results) == [("warning", 1, 1)]


def test_a_log_that_opens_with_an_error_is_not_a_failed_read():
    log = "ERROR: disk full\n" + "INFO: wrote a block\n" * 9
    turns = [turn for name in "abc" for turn in tool_turn("read_file", {"path": name}, log)]
    assert ctxtrace.check(recorded([user("Why?"), *turns])).verdicts["failure-noise"] == "pass"


@pytest.mark.parametrize(
    ("options", "results", "severity"),
    [
        ({"in_a_row": 2}, ["row " * 200, "Error: a", "Error: b"], "warning"),
        ({"failures": 2}, ["Error: no", "row " * 200] * 2, "info"),
        ({"share": "1%"}, ["Error: no", "row " * 200] * 3, "warning"),
    ],
)
def test_thresholds(options, results, severity):
    ctxtrace.configure(rules={"failure-noise": options})
    assert judged(*results) == [(severity, 1, 1)]


def test_history_that_the_server_holds_is_unknown():
    trace = recorded({"model": "gpt-4o", "input": "Go on.", "previous_response_id": "resp_0"})
    verdicts = ctxtrace.check(trace).verdicts
    assert verdicts["failure-noise"] == verdicts["residue"] == "unknown"


def batch(*results):
    turns = [tool_turn("edit", {"n": n}, text) for n, text in enumerate(results)]
    calls = [call["tool_calls"][0] for call, _ in turns]
    return [{"role": "assistant", "tool_calls": calls}, *(result for _, result in turns)]


def severities(*turns):
    context = [
        user("Mend it."),
        *tool_turn("get", {}, "row " * 4000),
        *(each for turn in turns for each in turn),
    ]
    findings = ctxtrace.check(recorded(context)).findings
    return [found.severity for found in findings if found.rule == "failure-noise"]


def test_a_batch_is_one_attempt():
    assert severities(batch(*["Error: locked"] * 4)) == []
    assert severities(*(batch("Error: locked", "Error: locked") for _ in range(3))) == ["warning"]
    assert severities(*(batch("Done.", "Error: locked") for _ in range(3))) == ["info"]


@pytest.mark.parametrize(
    ("errors", "severity"), [(("no make", "bad flag", "no target"), "info"), (("no make",) * 3, "warning")]
)
def test_a_few_commands_that_fail_in_different_ways_are_the_agent_finding_its_way(errors, severity):
    turns = (tool_turn("sh", {"command": f"try {n}"}, f"Error: {error}") for n, error in enumerate(errors))
    assert severities(*turns) == [severity]


def test_failures_that_are_little_beside_a_long_prompt_are_info():
    turns = [
        turn
        for n in range(3)
        for text in ("Error: no", "Found.")
        for turn in tool_turn("get", {"n": n}, text)
    ]
    traces = (recorded([system("rule " * size), user("Look."), *turns]) for size in (5, 5000))
    assert [ctxtrace.check(trace).verdicts["failure-noise"] for trace in traces] == ["warn", "pass"]


def test_a_run_of_nothing_but_refusals_passes():
    turns = [
        turn for n in range(3) for turn in tool_turn("plan", {"n": n}, "Error: The user rejected the plan.")
    ]
    assert ctxtrace.check(recorded([user("Plan it."), *turns])).verdicts["failure-noise"] == "pass"


@pytest.mark.parametrize(
    ("errors", "severity"),
    [(("no id", "bad date", "no seat"), "info"), (("no seat",) * 3, "info"), (("no seat",) * 6, "warning")],
)
def test_a_short_row_of_errors_that_ends_in_success_is_info(errors, severity):
    results = [*(f"Error: {error}" for error in errors), "A seat by the window is booked. " * 200]
    ((found, *_),) = judged("Rows 1 to 30 have seats. " * 200, *results, steps=2)
    assert found == severity


def test_success_is_seen_after_an_error_that_came_before():
    results = "Rows 1 to 30. " * 900, "Error: blocked", "Error: no such file", "Error: blocked", "Found it."
    assert [severity for severity, *_ in judged(*results, steps=5)] == ["info"]


@pytest.mark.parametrize(("argument", "severity"), [("command", "info"), ("query", "warning")])
def test_long_reports_from_a_build_are_what_the_agent_works_from(argument, severity):
    faults = "missing import", "unused name", "wrong type"
    turns = (tool_turn("run", {argument: fault}, f"Error: {f'{fault} in a.ts; ' * 300}") for fault in faults)
    assert severities(*turns) == [severity]


@pytest.mark.parametrize(("agent", "verdict"), [("planner", "warn"), ("codex", "pass")])
def test_scattered_failures_are_info_where_the_harness_clears_them(agent, verdict):
    results = ["Error: " + "no such text; " * 40, "Done."] * 3
    turns = [turn for n, text in enumerate(results) for turn in tool_turn("edit", {"n": n}, text)]
    trace = recorded([user("Mend it."), *turns], meta={"agent": agent})
    assert ctxtrace.check(trace).verdicts["failure-noise"] == verdict


@pytest.mark.parametrize(("error", "severity"), [("member not found", "info"), ("bad operand", "warning")])
def test_looking_up_what_the_user_spells_again_is_no_retry(error, severity):
    turns = (
        [user(f"Try {name}."), *tool_turn("find", {"name": name}, f"Error: {error}"), assistant("No luck.")]
        for name in ("Li", "Lee", "Leigh")
    )
    assert severities(*turns) == [severity]


def test_an_interrupted_tool_has_not_failed():
    notice = "This tool, or an earlier one, was interrupted."
    assert was_cancelled(Block(Source.TOOL_RESULTS, "sh", notice))
    assert not was_cancelled(Block(Source.TOOL_RESULTS, "sh", "Error: the download was interrupted"))


def test_a_tool_that_never_works_again_is_a_warning_even_if_another_does():
    turns = [turn for n in range(3) for turn in tool_turn("search", {"n": n}, "Error: no API key")]
    turns += tool_turn("fetch", {}, "A seat by the window is booked. " * 200)
    assert ctxtrace.check(recorded([user("Book it."), *turns])).verdicts["failure-noise"] == "warn"


@pytest.mark.parametrize(("between", "is_warned"), [([], True), ([assistant("Down."), user("Now?")], False)])
def test_a_command_that_the_user_asks_for_again_is_no_row(between, is_warned):
    attempts = (tool_turn("bash", {"command": f"ping -c {n} db"}, "Error: invalid URL") for n in range(3))
    turns = [turn for attempt in attempts for turn in (*attempt, *between)]
    verdicts = ctxtrace.check(recorded([user("Reach the database."), *turns])).verdicts
    assert (verdicts["failure-noise"] == "warn") == is_warned


@pytest.mark.parametrize(("times", "verdict"), [(3, "pass"), (4, "warn")])
def test_a_few_calls_with_bad_arguments_are_no_warning_once_the_model_gets_on(times, verdict):
    turns = [turn for _ in range(times) for turn in tool_turn("todo", {}, "InputValidationError: status")]
    turns += tool_turn("fetch", {}, "A seat by the window is booked. " * 400)
    assert ctxtrace.check(recorded([user("Book it."), *turns])).verdicts["failure-noise"] == verdict
