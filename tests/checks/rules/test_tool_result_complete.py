import json

import pytest
from formats import FORMATS, anthropic
from support import assistant, recorded, tool_turn, user

import ctxtrace
from ctxtrace.tokens.count import count

ROWS = json.dumps([{"id": number, "name": f"item {number}", "ok": True} for number in range(40)])
PROSE = "The ferry leaves at nine. Passengers board half an hour earlier, and cars go on last. " * 60
CHINESE = "渡轮九点出发。乘客需要提前半小时登船，车辆最后上船并且听从现场工作人员指挥。" * 60
CSV = "id,name,city,total\n" + "".join(f'{n},"Ito, Aya",Kyoto,{n * 7}.50\n' for n in range(9))
TABLE = "| 编号 | 商品 | 数量 |\n|---|---|---|\n" + "".join(f"| {n} | 台灯 | {n * 3} |\n" for n in range(9))
PAGE = "<!DOCTYPE html>\n<html><head><meta charset=utf-8></head><body><div><p>Open&nbsp;daily<br>from nine"
CODE = "Use it so:\n```python\nprint(1)\n```\nOr so:\n```python\nfor row in rows:\n    print(row"
LOG = "".join(f"09:{n:02} depot=leeds state=sent weight={n}kg\n" for n in range(60))
HITS = "".join(f"src/depot.py:{line}:    weigh(parcel)\n" for line in (12, 40, 77))
CHECKS = "".join(
    f"{name}\tpass\t{len(name)}s\tsee log\t\n" for name in ("lint", "types", "unit", "docs", "build")
)
HUNK = "--- a/x\n+++ b/x\n@@ -1,4 +1,4 @@\n one\n-two\n+second\n three\n four"


def sized(length, ending):
    """A text of exactly this length: lines of code, and then the ending."""
    return ("    total = weigh(parcel)\n" * 200 + ending)[-length:]


RESULTS = [
    (sized(1024, "    return total"), None),
    (sized(1024, "    notify(\n        parcel,"), None),
    (sized(1500, "for parcel in parcels(\n"), None),
    (sized(1024, "    total = wei"), "warning"),
    (sized(2000, '    log("sent to'), "warning"),
    (sized(2000, "    return "), "warning"),
    (sized(1023, "    total = wei"), "warning"),
    (sized(1023, "    total = weigh"), None),
    (sized(1023, "    return par"), None),
    (sized(1023, "    handle(x) or handl"), "warning"),
    (sized(1023, '    log("sent to'), "warning"),
    (sized(1023, "    notify(depot, rou"), "warning"),
    (sized(1023, "    # as agreed (see the"), None),
    (sized(1023, "\x1b[2Kdone\x1b[?25h"), None),
    (HITS + "src/dep", "warning"),
    (HITS + "3 matches", None),
    ("     8→    pass\n     9→    return\n    10", "warning"),
    ("     8→# the parcels are weighed\n     9→# and then each parc", "warning"),
    ("Found 3 files\nsrc/a.py\nsrc/b.py", "warning"),
    ("Found 2 files\nsrc/a.py\nsrc/b.py\n", None),
    ("Found 9 files\nAll of them are up to date", None),
    (HUNK, None),
    (HUNK[:-20], "warning"),
    (HUNK.replace("4 +1,4", "6 +1,6"), None),
    (HUNK[:-20] + "\nDone", None),
    ("modified: a.py\nmodified: b.py\nmodifie", "warning"),
    ("ok   depot/van\nok   depot/lorry\nok   ", "warning"),
    ("4 depot/van\n4 depot/lorry\n4 depot", None),
    ("$ make\n$ make test\n$ ", None),
    ("Moved src/depot to src/depots, see src/de", "warning"),
    (PROSE[: PROSE.index(" hour", 300) + 2], "warning"),
    ("These are the ports that the ferry serves. They are " + "Dover, Calais, Oban, Mull, " * 3, None),
    ("以下是渡轮停靠的港口。" + "大连、烟台、威海、青岛、" * 4, None),
    ("     8\t    pass\n     9\t    return\n    10", None),
    ("Updated the list to [{'id': 1, 'done': True}, {'id': 2, ", "warning"),
    ((LOG + "10:00 depot=leeds")[-1000:], "warning"),
    ((LOG + "60 parcels")[-1000:], None),
    (("包裹已经到达网点。\n" * 60 + "请在七天之")[-500:], "warning"),
    ("9f3a" * 128, None),
    ("12:\t\t\tif late {\n31:\t\t\tif late {\n47:\t\t\tif late {\n90:\tif late {", None),
    (CHECKS.strip(), None),
    (CHECKS[:-14], "warning"),
    ("Run ```sh\nmake\n```\nand then look at the log", None),
    ("The user declined this call, and said:\n```python\nprint(1", None),
    ("用户拒绝了此操作：\n" + ROWS[:90], None),
    (PROSE[:300], "warning"),
    (PROSE[:2000], "warning"),
    (PROSE[: PROSE.index(", and", 300) + 5], "warning"),
    (CHINESE.encode()[:2000].decode(errors="ignore"), "warning"),
    (next(PROSE[:end] for end in range(900, 2000) if count(PROSE[:end], "o200k_base") == 256), "warning"),
    (CSV[:-12], "warning"),
    (CSV[:-18], "warning"),
    (CSV.replace(",", "\t")[:-12], "warning"),
    (TABLE[:-7], "warning"),
    (PAGE, "warning"),
    (PAGE + "</p>", "warning"),
    ("<item>一</item>\n<item>二</item>\n<ite", "warning"),
    ("<code>0</code>\n<output>\nif a < b:", "warning"),
    (CODE, "warning"),
    (json.dumps(CODE)[:-9], "warning"),
    (json.dumps(CODE), None),
    ("[Document(page_content='a ) b', metadata={'page': 1}), Document(page_content='c", "warning"),
    ("[{'id': 1,\n  'tags': ['a',\n", "warning"),
    ("查询结果：" + ROWS[:90], "warning"),
    ("[12.5, 13.1, 14", "warning"),
    (f"```json\n{ROWS[:90]}\n```", "warning"),
    (f"```json\n{ROWS}\n```", None),
    ("Partial result:\n" + ROWS[:90], "info"),
    (PROSE[:2000] + "……", None),
    (PROSE[:1000] + "\n... [3,160 characters omitted] ...\n" + PROSE[-1000:], "info"),
    (CSV + "Showing 9 of 412 rows", "info"),
    (TABLE[:-7] + "（内容过长）", "info"),
    ("仅显示前9条\n" + TABLE[:-7], "info"),
    ('{"items": [1], "has_more": true}', "info"),
    (PROSE, None),
    (PROSE[:333], "warning"),
    (PROSE[:340] + "Next ferry at ten", None),
    (CHINESE, None),
    (CSV.strip(), None),
    (CSV + "9 rows", None),
    (CSV + "Total,252.50", None),
    (TABLE + "共9条", None),
    ("[" + ",\n".join(f'{{"id":{row},"size":9,"kind":"a"}}' for row in range(9)) + "]", None),
    ("".join(f"{line}\tjob {line}\tpass\t12s\n" for line in range(1, 7)) + "7\t", None),
    (PAGE + "</div></body></html>", None),
    ("<!DOCTYPE html><html lang=en><title>Gone</title><p>It is <b>gone.</b>", None),
    ("<stdin>:1: warning: unused name", None),
    (CODE + ")\n```\nThat is all", None),
    ("{'note': 'a stray { and [', 'by': \"O'Neil\"}", None),
    ("If the name is omitted, the current branch is shown.", None),
    ('{"id": 1}\n[done]', None),
    *((ROWS[:end], "warning") for end in range(60, 100)),
    (f"Found 40 rows: {ROWS[:90]}", "warning"),
    (json.dumps({"status": 200, "body": ROWS[:90]}), "warning"),
    ('{"id": 1}\n{"id": 2}\n{"id": 3, "na', "warning"),
    ("<feed><item>一</item><item>二", "warning"),
    ("word " * 199 + "words", "warning"),
    (str(json.loads(ROWS))[:77], "warning"),
    ("订单已经发出" * 83 + "订单", "warning"),
    ("订单已发\ufffd", "warning"),
    (ROWS[:90] + "\n[truncated: 1,200 more characters]", "info"),
    (ROWS[:90] + "……（结果过长，已截断）", "info"),
    (ROWS[:90] + "...", "info"),
    ("", "info"),
    ("[]", "info"),
    (ROWS, None),
    ('{"items": [], "truncated": false}', None),
    (f"{ROWS}\nDone in 3 s.", None),
    ('{"id": 1}\n{"id": 2}\n', None),
    ("[1] 4242 running", None),
    ('{"id": 1} // a comment, and a stray {', None),
    ("<p>One<br>two</p><p>three</p>", None),
    ("<Pool object at 0x7f3a>", None),
    ("Log in as: <name> with the usual password.", None),
    ("<grids.Table>\nRows: 2\nColumns: 3\n", None),
    ('Job still running\nOutput:\n[{"id": 1}, {"id"', "info"),
    ("word " * 199 + "done.", None),
    ("So it is. " + "word " * 196 + "**Do it.**", None),
    ("word " * 899 + "words", None),
]


def findings(*contexts):
    health = ctxtrace.check(recorded(*([user("List them."), *turns] for turns in contexts)))
    return [(found.severity, found.step) for found in health.findings if found.rule == "tool-result-complete"]


@pytest.mark.parametrize(("result", "severity"), RESULTS, ids=range(len(RESULTS)))
def test_a_result_is_judged_once_when_it_first_appears(result, severity):
    turn = tool_turn("list", {}, result)
    assert findings([], turn, turn + tool_turn("list", {"page": 2}, "None left.")) == [(severity, 2)] * bool(
        severity
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "cat a.json | head -c 90"},
        {"command": "head -n 3 a.json"},
        {"command": "curl localhost | head"},
        {"path": "a.json", "limit": 3},
        {"url": "/a.json", "max_chars": 90},
    ],
)
def test_a_cut_that_the_call_asked_for_is_quiet(arguments):
    assert findings(tool_turn("run", arguments, ROWS[:90])) == []


@pytest.mark.parametrize(
    ("again", "expected"), [(ROWS, [("warning", 3)]), (ROWS.replace("item", "part"), [])]
)
def test_fetching_a_cleared_result_again_warns_unless_it_has_changed(again, expected):
    call, result = tool_turn("list", {}, ROWS)
    cleared = [call, result | {"content": "[cleared]"}, *tool_turn("time", {}, "Noon.")]
    assert findings([call, result], cleared, cleared + tool_turn("list", {}, again)) == expected


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ({"command": "sed -n 1,90p notes.txt"}, PROSE[:2000]),
        ({"query": "head of sales"}, ROWS[:90]),
        ({"max_chars": 9000}, ROWS[:90]),
    ],
    ids=["lines do not end at a round length", "a word is not a command", "a limit that was not met"],
)
def test_a_call_excuses_only_what_it_asked_for(arguments, result):
    assert findings(tool_turn("run", arguments, result)) == [("warning", 1)]


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        (["Closed.", *(PROSE[start : start + 777] for start in (1, 12, 30))], [("warning", 2)]),
        ([sized(777, f"    ship = {way}") for way in ("air", "boat", "lorry")] + [sized(900, "")], []),
        ([f"{PROSE[:300]} Ticket {number}" for number in (17, 18, 19)], []),
        ([sized(1024, "    return total"), sized(1024, "    ship = True")], [("warning", 1)]),
        ([LOG, LOG * 2, LOG * 3, sized(1024, "    return total")], [("warning", 4)]),
        ([LOG, LOG * 2, LOG * 3, sized(1023, "    total = wei")], [("warning", 4)]),
        ([LOG, LOG * 2, LOG * 3, sized(1023, "    return total")], []),
        ([ROWS[:90], ROWS[:120], ROWS[:150]], [("warning", 1)]),
    ],
    ids=[
        "one length",
        "a longer one came whole",
        "one form",
        "two at a round length",
        "round, and unlike the others",
        "half a word, and unlike the others",
        "only unlike the others",
        "many cuts are one finding",
    ],
)
def test_results_of_one_tool_are_judged_together(results, expected):
    turns = [message for n, text in enumerate(results) for message in tool_turn("get", {"n": n}, text)]
    assert findings(*(turns[:end] for end in range(2, len(turns) + 1, 2))) == expected


def test_shortening_an_old_result_is_not_a_cut():
    call, result = tool_turn("list", {}, ROWS)
    assert findings([call, result], [call, result | {"content": ROWS[:700]}, user("Go on.")]) == []


@pytest.mark.parametrize("request_", FORMATS)
def test_a_cut_is_found_in_each_request_format(request_):
    def verdict(result):
        return ctxtrace.check(recorded(request_(result))).verdicts["tool-result-complete"]

    assert (verdict(TABLE), verdict(TABLE[:-7]), verdict('{"商品": ["台灯", "书')) == ("pass", "warn", "warn")


def test_an_image_with_no_words_is_not_empty():
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    assert ctxtrace.check(recorded(anthropic([{"type": "text", "text": ""}, image]))).findings == []


def test_a_result_in_words_is_not_called_by_its_label():
    call = {"role": "assistant", "content": "Action: find\nAction Input: lamps"}
    health = ctxtrace.check(recorded([user("List the lamps."), call, user(f"Observation: {ROWS[:90]}")]))
    assert [finding.message.partition(" stops")[0] for finding in health.findings] == ["A tool result"]


@pytest.mark.parametrize(("end", "verdict"), [("compiling the pack", "warn"), ("all done\nshell-$", "pass")])
def test_half_a_word_where_the_tools_prompt_should_be(end, verdict):
    whole = [
        f"step {number}: checking the package list, and then the package index\nshell-$" for number in (1, 2)
    ]
    results = [*whole, f"step 3: checking the package list, and then the package index\n{end}"]
    turns = [turn for number, text in enumerate(results) for turn in tool_turn("sh", {"step": number}, text)]
    assert ctxtrace.check(recorded([user("Build it."), *turns])).verdicts["tool-result-complete"] == verdict


def test_an_error_that_quotes_half_a_code_block_is_whole():
    result = "Error: no such text in the file:\n```sh\nmake all"
    assert findings(tool_turn("edit", {}, result)) == []


@pytest.mark.parametrize(
    ("ending", "expected"), [("  }\n  ", []), ("  let total = 0;\n  ", [("warning", 1)])]
)
def test_a_file_may_end_in_a_stray_indent(ending, expected):
    files = [f"  function part{n}() {{\n    return theValueOfThisPart({n}) + offset;\n" for n in range(3)]
    results = files[0] + "  }\n", files[1] + "  }\n", files[2] + ending
    assert (
        findings([each for n, text in enumerate(results) for each in tool_turn("show", {"n": n}, text)])
        == expected
    )


@pytest.mark.parametrize(("number", "expected"), [("  9→", []), ("    ", [("warning", 1)])])
@pytest.mark.parametrize("length", [500, 600])
def test_a_numbered_line_of_prose_needs_no_full_stop(number, expected, length):
    ending = f"Be brief. Ask first.\n{number}Read each request twice so that you know what the person really wants from you today"
    assert findings(tool_turn("edit", {}, ("word " * 200)[: length - len(ending)] + ending)) == expected


@pytest.mark.parametrize(
    ("command", "opening", "verdict"),
    [
        ("head -3 guide.md", "Observation: ", "pass"),
        ("cat guide.md", "Observation: ", "warn"),
        ("head -3 guide.md", "Observation: <output>\n", "warn"),
    ],
)
def test_a_call_in_prose_may_ask_for_the_cut(tmp_path, command, opening, verdict):
    result = f"{opening}Set it up so:\n```sh\nmake all\n"
    path = tmp_path / "chat.json"
    path.write_text(json.dumps([user("Read it."), assistant(f"```bash\n{command}\n```"), user(result)]))
    assert ctxtrace.check(path).verdicts["tool-result-complete"] == verdict


def test_output_that_was_stopped_from_the_keyboard_is_not_cut():
    logs = [
        f"Checking part {n} of the build, which takes a while. Compiled without any warning.\n"
        for n in range(3)
    ]
    results = logs[0], logs[1], logs[2] + "^C"
    assert (
        findings([each for n, text in enumerate(results) for each in tool_turn("sh", {"n": n}, text)]) == []
    )


def test_a_short_extension_is_not_half_of_a_longer_one():
    found = [
        f"Found these files in the folder that you asked for:\nsrc/pages/Page{n}.tsx\n" for n in range(3)
    ]
    results = found[0], found[1], found[2] + "src/api/figures.ts"
    assert (
        findings([each for n, text in enumerate(results) for each in tool_turn("ls", {"n": n}, text)]) == []
    )


def test_a_stub_that_shortens_the_command_in_it_says_so():
    whole = [f"Step {n} of the build went well, and nothing more is needed from you.\n" for n in range(3)]
    results = *whole, '[shell] ran `fetch --agent "Browser/5.0 (Desktop...` and got one line of output'
    found = findings([each for n, text in enumerate(results) for each in tool_turn("sh", {"n": n}, text)])
    assert found == [("info", 1)]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [("was saved to the arch", [("warning", 1)]), ("was not saved", [])],
)
def test_other_results_spell_out_what_was_cut(ending, expected):
    results = [f"Order {n} was saved to the archive." for n in range(3)] + [f"{LOG[:80]}\nOrder 9 {ending}"]
    turns = [each for n, text in enumerate(results) for each in tool_turn("save", {"n": n}, text)]
    assert findings(turns) == expected


@pytest.mark.parametrize(
    ("arguments", "last", "is_cut"),
    [
        ({"path": "a.go"}, "\ttotal := 0", True),
        ({"path": "a.go", "offset": 5, "limit": 40}, "\ttotal := 0\n", True),
        ({"path": "a.go", "limit": 2}, "\ttotal := 0", False),
        ({"path": "a.go", "end_line": 9}, "\ttotal := 0", False),
        ({"path": "a.go"}, "}", False),
        ({"path": "a.swift"}, "}\n3→    modes: [.v6])", False),
        ({"path": "a.py"}, "\ttotal = 0", False),
    ],
)
def test_a_file_does_not_end_inside_a_block(arguments, last, is_cut):
    assert bool(findings(tool_turn("read_file", arguments, f"1→func weigh() {{\n2→{last}"))) == is_cut


@pytest.mark.parametrize(
    ("command", "result", "is_cut"),
    [
        ("head -3 a.json", '{\n  "id": 1,\n  "name": "la', True),
        ("head -3 a.json", '{\n  "id": 1,\n  "name": "lamp",', False),
        ("head -3 a.json | cut -c1-13", '{\n  "id": 1,\n  "name": "la', False),
        ("jq '{name: .name[0:20]}' a.json", '{\n  "id": 1,\n  "name": "la', True),
    ],
)
def test_whole_lines_and_short_fields_leave_strings_whole(command, result, is_cut):
    assert bool(findings(tool_turn("run", {"command": command}, result))) == is_cut


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("sh", {}, "Sent it.\r\n[1G[0K[?25h"),
        ("sh", {}, f"{LOG}/home/marlowevance\nmarlowev"),
        ("read", {"path": "notes.md"}, "Set it up so:\n```sh\nmake all\n"),
        ("read", {"path": "a.go"}, "<file>\n1: package a\n</file>\nProblems:\n  Line 9: unused name"),
        ("sh", {"command": "echo 'notify(depot, rou' | tee a.py"}, "notify(depot, rou"),
    ],
    ids=["stripped codes", "one name starts another", "an open fence", "a viewer's notes", "written so"],
)
def test_a_ragged_end_may_be_the_texts_own(tool, arguments, result):
    assert findings(tool_turn(tool, arguments, result)) == []


@pytest.mark.parametrize(
    ("command", "result", "severity"),
    [
        ("python peek.py", ROWS[:90], "info"),
        ("cd web && node -e 'peek()'", PROSE[:333], "info"),
        ("python peek.py", ROWS[:1000], "warning"),
        ("python -m pytest", ROWS[:90], "warning"),
    ],
    ids=range(4),
)
def test_a_script_may_print_an_excerpt_but_not_at_a_round_length(command, result, severity):
    assert findings(tool_turn("run", {"command": command}, result)) == [(severity, 1)]


def test_a_message_that_stops_where_it_once_went_on_is_cut():
    message = "The list has been saved to your account, and you can go on with the next task"
    assert findings(tool_turn("save", {}, message) + tool_turn("save", {}, message[:-10])) == [("warning", 1)]


def test_an_error_may_quote_broken_json():
    error = f'Error: "rows" must be an array. Received:\n{json.dumps({"rows": ROWS[:90]}, indent=2)}'
    assert findings(tool_turn("save", {}, error)) == []


def test_a_file_that_ends_on_a_comment_inside_a_block_is_cut():
    code = "func weigh() {\n\tlog(`}` + name)\n\tif late {\n\t// Then charge for it"
    assert findings(tool_turn("read", {"path": "a.go"}, code)) == [("warning", 1)]
    assert findings(tool_turn("read", {"path": "a.go"}, 'var brace = "{"\n\t// Then charge for it')) == []


def test_results_that_lost_their_start_are_not_said_to_stop_short():
    texts = [sized(777, f"    ship = {way}") for way in ("air", "boat", "lorry")]
    trace = recorded([user("Go."), *(turn for text in texts for turn in tool_turn("run", {}, text))])
    (found,) = (found for found in ctxtrace.check(trace).findings if found.rule == "tool-result-complete")
    assert "is cut to 777 characters" in found.message
    assert found.evidence.startswith(" ".join(texts[0].split())[:30]) and found.evidence.endswith("air")


@pytest.mark.parametrize(("tools", "identities"), [("ab", [1, 1]), ("abc", [3])])
def test_one_limit_for_several_tools_is_one_finding(tools, identities):
    texts = [sized(777, f"    ship = {way}") for way in ("air", "boat", "lorry")]
    turns = [turn for tool in tools for text in texts for turn in tool_turn(tool, {}, text)]
    found = ctxtrace.check(recorded([user("Go."), *turns])).findings
    assert [len(each.identities) for each in found if each.rule == "tool-result-complete"] == identities


@pytest.mark.parametrize(("mark", "verdict"), [("\ue201", "pass"), ("", "warn")])
def test_a_space_after_a_tools_own_mark_is_no_ragged_end(mark, verdict):
    page = f"{PROSE[:300]}\nL9: Timetables are built and hosted by the port authority{mark} "
    texts = [f"{page}L10: Contact us.\n", page]
    trace = recorded([user("Go."), *(turn for text in texts for turn in tool_turn("open", {}, text))])
    assert ctxtrace.check(trace).verdicts["tool-result-complete"] == verdict


def severities(tool, arguments, *texts):
    turns = (turn for text in texts for turn in tool_turn(tool, arguments, text))
    found = ctxtrace.check(recorded([user("Go."), *turns])).findings
    return [each.severity for each in found if each.rule == "tool-result-complete"]


@pytest.mark.parametrize(("tool", "severity"), [("read", "info"), ("search", "warning")])
def test_a_file_may_itself_end_in_mid_sentence(tool, severity):
    assert severities(tool, {"path": "NOTES.md"}, f"{PROSE[:255]}Bicycles go on with the") == [severity]


def test_a_numbered_file_that_stops_in_a_lines_number_is_a_warning():
    assert severities("read", {"path": "a.txt"}, "     9→one\n    10→two\n    11→three\n    1") == ["warning"]


def test_an_extension_that_ends_other_lines_is_a_whole_word():
    listing = "create mode 100644 package.json\ncreate mode 100644 todos/7f3a-agent-sessions.json"
    assert severities("bash", {"command": "git commit"}, "todos/7f3a-agent-sessions.jsonl\n", listing) == []


def test_a_terminals_log_may_end_at_its_prompt():
    prompt = "\x1b[0m$ \x1b[K\x1b[?2004h"
    assert severities("bash", {"command": "cat run.log"}, f"{prompt}make\n{prompt}reboot\n{prompt}") == []


def test_a_slice_from_a_computed_place_was_asked_for():
    code = {"code": "text(page.slice(Math.max(0, i - 80), i + 200))"}
    assert severities("exec", code, f"{PROSE[:255]}Bicycles go on with the") == []
