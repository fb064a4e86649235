import json
from unittest.mock import patch

import pytest
from rich.cells import cell_len
from support import ROOT, assistant, command, system, user

import ctxtrace

PROMPT = system("You answer for the kettle shop.")


def chat(id, *turns, **meta):
    messages = [PROMPT]
    for request, reply in turns:
        messages = [*messages, user(request)]
        response = {"choices": [{"message": assistant(reply)}]}
        ctxtrace.dump_context(id, {"model": "gpt-4o", "messages": messages}, response=response, meta=meta)
        messages = [*messages, assistant(reply)]


def hits(*words):
    done = command("search", *words, "--format", "json")
    found = json.loads(done.out)["hits"]
    assert done.status == (0 if found else 1)
    return found


def places(*words):
    return [(hit["trace"], hit["step"], hit["source"]) for hit in hits(*words)]


@pytest.fixture
def chats():
    chat("ann", ("Where is\norder 17?", "Order 17 left today."), ("Thanks.", "Goodbye."), version="v1")
    chat("bo", ("我想申请退款。", "可以全额退款。"), version="v2")


def test_each_text_is_given_once_where_it_first_stands(chats):
    assert places("ORDER 17") == [("ann", 1, "user"), ("ann", 1, "history")]
    assert hits("goodbye") == [
        {"trace": "ann", "step": 2, "source": "history", "section": "assistant", "text": "Goodbye."}
    ]
    assert places("退款") == [("bo", 1, "user"), ("bo", 1, "history")]
    assert places("order 18") == []


def test_references_and_filters_narrow_the_search(chats, traces):
    assert places("kettle") == [("bo", 1, "system"), ("ann", 1, "system")]
    assert places("kettle", "--where", "version=v1") == [("ann", 1, "system")]
    assert places("kettle", "--until", "2020-01-01") == []
    assert len(places("kettle", "ann", traces)) == 2
    assert places("where is order", "ann@2") == [("ann", 2, "history")]
    assert places("where is order", "--source", "history") == [("ann", 2, "history")]
    assert places("order 17", "--source", "user,system") == [("ann", 1, "user")]
    assert places(r"Order \d+", "--regex") == [("ann", 1, "history")]


def test_escaped_and_streamed_text_is_found():
    result = json.dumps({"body": json.dumps({"note": '已退款 "in full"'})})
    chunks = [{"choices": [{"index": 0, "delta": {"content": part}}]} for part in ("Reim", "bursed.")]
    ctxtrace.dump_context("job", {"tool_results": result, "user": "Well?"}, response=chunks)
    assert '已退款 "in full"' in hits('退款 "in full"')[0]["text"]
    assert places("退.", "--regex") == [("job", 1, "tool_results")]
    assert places("reimbursed") == [("job", 1, "history")]


def test_what_is_masked_on_reading_cannot_be_found_or_listed(monkeypatch):
    chat("call", ("Ring 555-0199 now.", "Done."))
    monkeypatch.setenv("CTXTRACE_REDACT", r"555-\d+")
    assert hits("0199") == hits(r"\d{4}", "--regex") == []
    assert hits("ring")[0]["text"] == hits("[masked:redact]")[0]["text"] == "Ring [masked:redact] now."
    assert "Ring [masked:redact] now." in command("list").out


def test_text_that_was_not_stored_is_said_to_be_unsearched(monkeypatch):
    monkeypatch.setenv("CTXTRACE_CONTENT", "false")
    chat("quiet", ("Hello.", "Hi."))
    done = command("search", "hello")
    assert done.status == 1 and "1 trace could not be searched" in done.err


def test_the_first_request_of_a_log_is_found():
    log = next((ROOT / "fixtures/logs").glob("codex*"))
    request = json.loads(command("list", log, "--format", "json").out)["traces"][0]["first_request"]
    assert (1, "user") in [place[1:] for place in places(request, log)]


def test_the_report_shows_the_words_around_a_match_and_a_shared_text_once(chats):
    chat("long", ("很长的前文。" * 50 + "needle\x1b[2J" + " and more" * 50, "Yes."))
    head, excerpt, *_ = command("search", "needle").out.splitlines()
    assert head == "long@1  user"
    assert excerpt.startswith("  …") and "前文。needle\\x1b[2J and" in excerpt and cell_len(excerpt) <= 120
    shared = command("search", "kettle").out
    assert shared.count("kettle shop") == 1 and "also in bo@1, ann@1" in shared
    assert shared.endswith("3 hits in 3 traces\n")


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ([" "], "give some text"),
        (["a" * 2001], "limit of 2,000"),
        (["(", "--regex"], "not a regular expression"),
        (["a*", "--regex"], "matches any text"),
        (["(a|aa)+$", "--regex"], "was stopped"),
        (["a", "--source", "overhead"], "holds no text"),
        (["a", "--where", "versoin=1"], "no trace has the key"),
    ],
)
def test_a_bad_search_is_an_error(words, error):
    chat("many", ("a" * 80 + "!", "Yes."), version=1)
    with patch("ctxtrace.text.expressions.SECONDS_PER_TEXT", 0.02):
        done = command("search", *words)
    assert done.status == 2 and error in done.err


def test_list_and_check_take_the_filters(chats):
    for word in ("list", "check"):
        found = json.loads(command(word, "--where", "version=v1", "--since", "1h", "--format", "json").out)
        assert [trace["id"] for trace in found["traces"]] == ["ann"]
    nothing = [command(word, "--where", "version=v3") for word in ("list", "check")]
    assert [done.status for done in nothing] == [0, 2]
    assert all("leave none of 2 traces" in done.err for done in nothing)


def test_list_shows_the_request_and_not_the_passages_before_it():
    chat(
        "rag", ("<documents>\n" + "Kettles boil water. " * 20 + "\n</documents>\n\nDo kettles boil?", "Yes.")
    )
    ctxtrace.dump_context("parts", {"query": "几点开门？", "history": [user("Earlier."), assistant("Yes.")]})
    rows = command("list").out.splitlines()
    assert rows[1].endswith("  几点开门？") and rows[2].endswith("  Do kettles boil?")


def test_files_that_are_passed_over_change_no_id_and_hide_no_damage(chats, traces):
    older = next(traces.glob("ann-*"))
    header, *rest = older.read_text("utf-8").replace("Goodbye", "Farewell").splitlines()
    lines = [json.loads(line) for line in (header, *rest)]
    lines[0]["process"] = "another"
    for line in lines:
        if "time" in line:
            line["time"] += 100
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    (traces / "rerun.jsonl").write_text(text)
    assert places("goodbye") == [("ann~1", 2, "history")]
    with next(traces.glob("bo-*")).open("a") as torn:
        torn.write('{"type":"piece","hash":"0","val')
    assert "cut short or damaged" in command("search", "goodbye").err
