"""The faults of `serialization` that lie in a text's characters, and old reasoning markup."""

import html
import json

import pytest
from formats import FORMATS
from support import assistant, command, recorded, replayed, system, tool_turn, user

from ctxtrace.checks import check, check_together
from ctxtrace.model import Origin

HALF = "Lovely goats \ud83d"
REFUSAL = {"error": {"type": "invalid_request_error", "message": "Bad request"}}
REPLY = {"choices": [{"message": assistant("Fine.")}]}
CHINESE = "您的包裹已经到达上海分拨中心，预计明天上午送达。"
FRENCH = "Le café de l'été dernier était fermé à côté du théâtre."
ESCAPED = html.escape(json.dumps({"film": "Salt & Cedar", "note": "Director's cut", "at": "18:10"}))
THOUGHT = "First the area, then the tiles, then what is lost in cutting. " * 10


def findings(*contexts, **options):
    return check_together([recorded(*contexts, **options)], rules=["serialization"])[0].findings


def result(text, tool="get", **arguments):
    return [user("Look."), *tool_turn(tool, arguments, text)]


@pytest.mark.parametrize("form", FORMATS)
def test_every_format(form):
    found = findings(form(HALF, CHINESE.encode("gbk").decode(errors="replace"), ESCAPED), response=REFUSAL)
    kinds = [(each.severity, identity.kind) for each in found for identity in each.identities]
    assert kinds == [("error", "surrogate"), ("warning", "mojibake"), ("warning", "entities")]


@pytest.mark.parametrize(
    ("responses", "severity"),
    [
        ([None], "warning"),
        ([REPLY, REFUSAL], "warning"),
        ([UnicodeEncodeError("utf-8", HALF, 13, 14, "surrogates not allowed")], "error"),
    ],
)
def test_a_surrogate_is_an_error_only_if_it_stopped_the_call(responses, severity):
    turns = [user(HALF), assistant("Fine."), user("Go on.")]
    calls = [{"parts": turns[: 2 * n + 1], "response": each} for n, each in enumerate(responses)]
    (found,) = check_together(replayed(calls), rules=["serialization"])[0].findings
    assert (found.severity, found.evidence) == (severity, r"Lovely goats \ud83d")


def test_a_surrogate_survives_every_output(tmp_path):
    tool = {"name": "get", "description": HALF, "input_schema": {}}
    turns = [system(f"## {HALF}\n{HALF}"), user(HALF), *tool_turn(HALF, {}, HALF)]
    options = {"goal": HALF, "meta": {HALF: HALF}, "response": {"error": {"message": HALF}}}
    trace = recorded({"tools": [tool], "messages": turns[:2]}, {"messages": turns}, **options)
    assert trace.steps[1].blocks[-1].text == HALF
    name, other = trace.id, recorded([user("Lovely goats")]).id
    for words in (
        *(["check", name, "--format", form] for form in ("text", "json", "markdown", "junit", "github")),
        ["show", name],
        ["diff", other, name],
        ["snapshot", name, "-o", tmp_path / "baseline.yaml"],
        ["export", name, "-o", tmp_path / "page.html"],
    ):
        done = command(*words)
        assert done.status in (0, 1), done.err
        assert (done.out + done.err).encode()


@pytest.mark.parametrize(
    "text",
    [
        FRENCH.encode().decode("latin-1"),
        "It’s “new” – isn’t it? We’ll see…".encode().decode("cp1252", "ignore"),
        CHINESE.encode().decode("latin-1"),
        CHINESE.encode().decode("gbk", "replace"),
        "Привет".encode().decode("cp1252"),
    ],
)
def test_a_wrong_encoding_counts_in_a_shell_and_in_a_request(text):
    for context in (result(text, "bash", command="report"), [user(text)]):
        assert "wrong encoding" in findings(context)[0].message


@pytest.mark.parametrize(
    "context",
    [
        result(r"Whole 👍, and spelt out: '\ud83d'"),
        result(f"{FRENCH} {CHINESE} 繁體中文與日本語のテキスト " + "«\xa0été\xa0» „groß“ " * 6),
        result(f"{FRENCH * 9} " + "\ufffd" * 6),
        result("\ufffdPNG" + "\ufffd" * 20, "bash", command="cat logo.png | head"),
        result("\x00\x01\ufffd" * 20),
        [user(f"Why is this garbled? {FRENCH.encode().decode('latin-1')}")],
        result(f"<p>{ESCAPED}</p>"),
        result(ESCAPED, "read_file", path="dump.txt"),
        result(ESCAPED, url="https://example.com/feed"),
        [user(f"Fix this:\n```\n{ESCAPED}\n```")],
    ],
)
def test_sound_text(context):
    assert findings(context) == []


@pytest.mark.parametrize(
    "markup",
    [
        f"<think>\n{THOUGHT}\n</think>",
        f"<think>\n## Summary\n{THOUGHT}\n</think>",
        f'<details type="reasoning">\n<summary>Thought for 4 seconds</summary>\n{THOUGHT}\n</details>',
    ],
)
def test_old_reasoning_counts_from_the_next_request(markup):
    turns = [
        user("How many?"),
        assistant(f"{markup}\nI will look."),
        *tool_turn("get", {}, "35"),
        user("Why?"),
    ]
    (found,) = findings(turns[:1], turns[:4], turns)
    assert (found.step, found.severity) == (3, "warning")


@pytest.mark.parametrize(
    ("prompt", "reply", "model"),
    [
        ("Reason in <thinking> tags first.", f"<thinking>{THOUGHT}</thinking>35", "gpt-4o"),
        ("Be kind.", f"<think>{THOUGHT}</think>35", "MiniMax-M2"),
        ("Be kind.", f"`<think>` opens it. {THOUGHT} `</think>` ends it.", "gpt-4o"),
        ("Be kind.", "<think>\n\n</think>35", "qwen3-8b"),
    ],
)
def test_reasoning_that_may_stay(prompt, reply, model):
    assert findings([system(prompt), user("How many?"), assistant(reply), user("Why?")], model=model) == []


@pytest.mark.parametrize(
    ("text", "is_fault"),
    [
        ("Page 3 " + "(cid:44)(cid:71) (cid:9)" * 4, True),
        ("GLYPH<c=3,font=/AAAAAH+Song>" * 3, True),
        ("\ue012\ue4a0\ue733 " * 12, True),
        ("K7Ñ2¶xË9¤0Üp(R>½ë4 q8Ç3¹Zö5§1Åm¬T6ù", True),
        ("(cid:127) Dogs are welcome on a lead, and cats in a basket.\n" * 5, False),
        ("\ue0a0 main \uf07b src\n" * 20, False),
        ("Größe: 25m² · ½Stück · §12 · ©Müller · 20°C±2 · Wohnfläche(m²) · £5", False),
    ],
)
def test_a_pdf_that_was_extracted_as_glyph_codes(text, is_fault):
    kinds = [identity.kind for each in findings(result(text)) for identity in each.identities]
    assert kinds == ["glyphs"] * is_fault


@pytest.mark.parametrize(("arrow", "verdict"), [("→", "warn"), ("â†’", "pass")])
def test_a_log_that_was_garbled_after_the_run_is_not_the_applications_fault(tmp_path, arrow, verdict):
    line = f"  1{arrow}{FRENCH.encode().decode('latin-1')}"
    path = tmp_path / "chat.json"
    path.write_text(json.dumps([user("Read it."), *tool_turn("read_file", {"path": "a.txt"}, line)]))
    assert check(path).verdicts["serialization"] == verdict


def test_a_tool_loop_in_user_messages_keeps_its_reasoning():
    turns = [user("How many?"), assistant(f"<think>{THOUGHT}</think>\n<shell>ls</shell>")]
    assert findings([*turns, user("<shell_output>\ntiles.txt\n</shell_output>")]) == []


@pytest.mark.parametrize(("tool", "severity"), [("read_file", "info"), ("search", "warning")])
def test_a_few_garbled_characters_in_a_file_are_its_own(tool, severity):
    text = FRENCH.encode().decode("latin-1") + " The rest is plain." * 40
    assert [found.severity for found in findings(result(text, tool))] == [severity]


@pytest.mark.parametrize(("replies", "severity"), [(1, "info"), (2, "warning")])
def test_old_reasoning_matters_once_it_piles_up(replies, severity):
    turns = [user("How many tiles? " * 200)]
    for number in range(replies):
        turns += [assistant(f"<think>{THOUGHT}</think>{number}"), user(f"And for room {number}?")]
    assert [found.severity for found in findings(turns)] == [severity]


def test_one_wrong_encoding_in_several_tools_is_one_finding():
    garbled = CHINESE.encode("gbk").decode(errors="replace")
    (found,) = findings(result(garbled, "track") + tool_turn("status", {}, garbled))
    assert len(found.identities) == 2


def test_a_rebuilt_log_does_not_show_that_reasoning_was_sent_back():
    trace = recorded([user("How many?"), assistant(f"<think>{THOUGHT}</think>\nNine."), user("Why?")])
    trace.run.origin = Origin("pi", exact=False)
    assert [found.severity for found in check_together([trace], rules=["serialization"])[0].findings] == [
        "info"
    ]


@pytest.mark.parametrize(("lead", "severity"), [("Output:", "warning"), ("Command was cancelled:", "info")])
def test_stray_bytes_from_a_stopped_command_are_info(lead, severity):
    (found,) = findings(result(f"{lead}\n" + "\ufffd\ufffd/hy" * 20, "bash", command="setup"))
    assert found.severity == severity
