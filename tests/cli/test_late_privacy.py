"""`redact` and `content = false`, set after a run was recorded."""

import json
import re
from base64 import b64encode
from pathlib import Path
from unittest.mock import patch

import pytest
from formats import FORMATS
from support import ROOT, assistant, command, system, user

import ctxtrace
from ctxtrace.model import Prefix
from ctxtrace.pieces.privacy import PrivacyFilter, no_content
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.traces.load import load_runs
from ctxtrace.traces.privacy import masked_run, without_content

KINDS = ("html", "json", "jsonl")
LOGS = sorted(path for path in (ROOT / "fixtures" / "logs").glob("*/*") if not path.suffix or path.is_file())
IMAGE = b64encode(b"GIF89a\x02\x00\x03\x00" + bytes(range(200))).decode()
KEY = "ghp_" + "aB3dE6gH9j" * 4


def exported(ref, kind, *flags):
    result = command("export", ref, "--format", kind, *flags)
    assert result.status == 0, result.err
    return result.out


def record_everywhere(word, id="run", names="label"):
    """A run with `word` and a suffix in each place for text, and `names` in those kept without content."""
    rule = f"Never refund more than $500 to {word}Rule."
    prompt = f"# {word}Heading\n{rule}\n\n# Style\n<{word}Element>Be brief, {{{word}Slot}}.</{word}Element>"
    tool = {"name": f"get_{names}", "description": f"{word}Tool", "parameters": {f"{word}Schema": {}}}
    image = {"type": "image_url", "image_url": {"url": f"data:image/gif;base64,{IMAGE}"}}
    asked = user([{"type": "text", "text": f"{word}Ask about {word}Tagged passage"}, image])
    request = {"model": f"m-{names}", "tools": [tool], "user": f"{word}User", "stop": [f"{word}Stop"]}
    chunks = [{"choices": [{"index": 0, "delta": {"content": text}}]} for text in (word[:3], word[3:])]
    meta = {"note": f"{word}Meta", f"key-{names}": 3}
    with ctxtrace.dump_context(id, goal=f"{word}Goal", constraints=[rule], task=f"{word}Task", meta=meta):
        ctxtrace.tag(f"{word}Tagged passage", "retrieval", name=f"{word}TagName")
        first = request | {"messages": [system(prompt), asked]}
        ctxtrace.dump_context(id, first, response=assistant(f"{word}Reply"), agent=f"agent-{names}")
        later = request | {
            "messages": [system("Be brief."), asked, assistant(f"{word}Reply"), user("Go on.")]
        }
        ctxtrace.dump_context(id, later, response=chunks, agent=f"agent-{names}")
        for build in FORMATS:
            ctxtrace.dump_context(
                id, build(f"Error: {word}Result", json.dumps({f"{word}Key": f"{word}Value"}))
            )
        parts = {f"part-{names}": f"{word}Part", "docs": [{"text": f"{word}Doc", "source": f"{word}Source"}]}
        dropped = {f"cut-{names}": [f"{word}Dropped"]}
        refusal = {"error": {"message": f"{word}Refusal"}}
        path = ctxtrace.dump_context(id, parts, dropped=dropped, response=refusal).path
    call = [line["call"] for line in map(json.loads, path.read_text("utf-8").splitlines()) if "call" in line][
        -2
    ]
    failure = {
        "type": "outcome",
        "call": call - 1,
        "error": PrivacyFilter(*privacy()).error(f"OSError: {word}Error"),
    }
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps(failure), file=file)
    return path


def privacy():
    return ctxtrace.settings.current().content, ctxtrace.settings.current().redact


def is_phrase(line):
    return len(line.split()) > 2 or not line.isascii()


def steps_of(text):
    return [step | {"time": None} for step in json.loads(text)["traces"][0]["steps"]]


@pytest.mark.parametrize("kind", KINDS)
def test_no_content_writes_no_text_of_a_trace_or_its_baseline(kind, monkeypatch):
    path = record_everywhere("canary")
    command("snapshot", path, "-o", "baseline.json")
    monkeypatch.setenv("CTXTRACE_CONSTRAINTS", "Never call canarySetting.")
    assert "canary" in exported(path, kind)
    for ref in (path, f"{path}@2", path.parent, "baseline.json"):
        assert not re.search(f"(?i)canary|{re.escape(IMAGE[:40])}", exported(ref, kind, "--no-content"))
    monkeypatch.setenv("CTXTRACE_CONTENT", "false")
    assert "canary" not in exported(path, kind)
    assert "canary" in command("show", f"{path}@1").out


def test_no_content_keeps_what_recording_without_content_keeps():
    late = exported(record_everywhere("canary", "late"), "json", "--no-content")
    ctxtrace.configure(content=False)
    early = record_everywhere("canary", "early")
    ctxtrace.configure(content=None)
    for flags in ([], ["--no-content"]):
        pairs = zip(steps_of(late), steps_of(exported(early, "json", *flags)), strict=True)
        assert [
            a["step"] for a, b in pairs if a["sections"] != b["sections"] or a["reply"] != b["reply"]
        ] == []


@pytest.mark.parametrize("log", LOGS, ids=lambda log: f"{log.parent.name}/{log.name}")
def test_no_content_writes_no_text_of_a_log(log):
    """Each text of the log is its own canary. Only the names of tools and of lanes may stay."""
    traces = ctxtrace.load_all(log)
    blocks = {
        block for trace in traces for step in trace.steps for block in (*step.blocks, *step.answer.blocks)
    }
    lines = {line.strip() for block in blocks if not block.opaque for line in block.text.splitlines()}
    lines = {
        re.sub(r'^\{"name": "[^"]*", "description": "', "", line) for line in lines
    }  # a tool's name stays
    phrases = {json.dumps(line[:30], ensure_ascii=False)[1:-1] for line in lines if is_phrase(line)}
    assert any(phrase in exported(log, "json") for phrase in phrases)
    for kind in KINDS if len(traces) == 1 else KINDS[1:]:
        written = exported(log, kind, "--no-content")
        assert [phrase for phrase in phrases if phrase in written] == []
    for trace in json.loads(exported(log, "json", "--no-content"))["traces"]:
        for section in (each for step in trace["steps"] for each in (*step["sections"], *step["reply"])):
            assert "[not stored: " in section["text"] or len(section["text"]) < 40


def test_a_late_pattern_reaches_every_output(monkeypatch):
    path = record_everywhere("CUST-1042", "run-CUST-1042", "CUST-1042").rename("trace.jsonl")
    other = ctxtrace.dump_context("other", "Hello.").path
    command("snapshot", path, "-o", "old.json")
    outputs = [exported(ref, kind, "--redact", r"CUST-\d+") for kind in KINDS for ref in (path, "old.json")]
    monkeypatch.setenv("CTXTRACE_REDACT", r"CUST-\d+")
    command("snapshot", path, "-o", "new.json")
    outputs.append(Path("new.json").read_text("utf-8"))
    with path.open("a") as file:  # so that a warning names the file
        file.write('{"type": "step"')
    path = path.rename("CUST-1042.jsonl")
    for format in ("text", "json", "markdown", "github", "junit"):
        for words in (["check", path], ["diff", other, path], ["diff", "old.json", other]):
            result = command(*words, "--format", format)
            assert result.status == 1, result.err
            outputs.append(result.out + result.err)
    for step in ctxtrace.load(path).steps:
        outputs.append(command("show", f"{path}@{step.number}").out + repr(step.sections))
    assert [text for text in outputs if "CUST-1042" in text] == []


def test_a_late_pattern_gives_the_run_that_an_early_one_gives():
    late = record_everywhere("CUST-1042", "CUST-1042", "CUST-1042")
    ctxtrace.configure(redact=[r"CUST-\d+"])
    early = record_everywhere("CUST-1042", "CUST-1042", "CUST-1042")
    assert late != early and ctxtrace.load(late).id == ctxtrace.load(early).id
    assert steps_of(exported(late, "json")) == steps_of(exported(early, "json"))


def test_a_masked_id_opens_its_trace():
    ctxtrace.dump_context("CUST-1042", "Hello.")
    ctxtrace.configure(redact=[r"CUST-\d+"])
    shown = ctxtrace.load("CUST-1042").id
    assert shown.startswith("[masked:redact]-") and ctxtrace.load(shown).id == shown


def test_the_flag_adds_to_the_setting_and_repeats():
    path = ctxtrace.dump_context("t", "Ann, 张伟 and Bob, with 3 cats").path
    ctxtrace.configure(redact=["Ann"])
    [step] = steps_of(exported(path, "json", "--redact", "张伟", "--redact", "Bob"))
    assert step["sections"][0]["text"] == "[masked:redact], [masked:redact] and [masked:redact], with 3 cats"
    assert "Bob" in exported(path, "json")


@pytest.mark.parametrize(("pattern", "cause"), [("(", "not a regular"), ("a*", "empty"), ("", "empty")])
def test_a_bad_pattern_is_an_error_and_nothing_is_written(pattern, cause):
    result = command("export", ctxtrace.dump_context("t", "Hi").path, "-o", "out.json", "--redact", pattern)
    assert result.status == 2 and cause in result.err and not Path("out.json").exists()


@pytest.mark.parametrize("secret", ["CUST-1042", KEY])
def test_an_old_baseline_passes_an_unchanged_program_and_is_rewritten(secret):
    context = [system(f"Serve {secret}."), user("Hello.")]
    command(
        "snapshot", ctxtrace.dump_context("old", [system("Serve X."), user("Hello.")]).path, "-o", "b.json"
    )
    baseline = Path("b.json")
    baseline.write_text(baseline.read_text().replace("Serve X.", f"Serve {secret}."))
    ctxtrace.configure(redact=[r"CUST-\d+"])
    new = ctxtrace.dump_context("new", context).path
    assert command("diff", baseline, new).status == 0
    assert secret not in exported(baseline, "html")
    assert "wrote" in command("snapshot", new, "-o", baseline).err and secret not in baseline.read_text()
    assert "left as it is" in command("snapshot", new, "-o", baseline).err


def test_a_credential_that_recording_missed_is_masked_when_read():
    with patch("ctxtrace.pieces.privacy.mask", lambda value, *_: value):
        path = ctxtrace.dump_context("t", f"An old file holds {KEY}").path
    assert KEY in path.read_text()
    assert ctxtrace.load(path).steps[0].sections[0].text == "An old file holds [masked:github-token]"


@pytest.mark.parametrize("where", ["declared", "settings"])
def test_a_constraint_with_a_redacted_value_is_not_lost(where):
    rule = "Never refund more than $500 to CUST-1042."
    declared = {"constraints": [rule]} if where == "declared" else {}
    path = ctxtrace.dump_context("t", [system(rule), user("Hello.")], **declared).path
    ctxtrace.configure(redact=[r"CUST-\d+"], constraints=None if declared else [rule])
    assert ctxtrace.check(path).verdicts["constraints-intact"] == "pass"
    assert "CUST-1042" not in exported(path, "html")


@pytest.mark.parametrize(
    "pattern", [r"[a-z]+:\w+", r"\d+", r"\S+:\S+", r"\S{14,}", r"(?<=id )\S+", "masked|stored"]
)
def test_masking_twice_changes_nothing(pattern):
    redact = (re.compile(pattern),)
    once = masked(f"id user:ann42 ({KEY}) {KEY}: deploy2024production", redact)
    assert masked(once, redact) == once and once.count("[") == len(re.findall(r"\[masked:[a-z-]+\]", once))
    assert masked(stub := no_content.stub("Some text."), redact) == stub
    id = PrivacyFilter(redact=redact).trace_id("masked id user:ann42-of-london")
    assert "[masked:redact]" in id and PrivacyFilter(redact=redact).trace_id(id) == id


def test_a_pattern_takes_a_whole_line_that_has_a_marker_in_it():
    text = "Customer: Ann [masked:password] Lee\nOrder [masked:token] 7"
    assert masked(text, [re.compile("Customer: .*"), re.compile("7")]) == (
        "[masked:redact]\nOrder [masked:token] [masked:redact]"
    )


def test_a_pattern_of_digits_leaves_an_image_and_a_baselines_links_whole():
    image = {"type": "image_url", "image_url": {"url": f"data:image/gif;base64,{IMAGE}"}}
    reply = {"id": "resp_a", "object": "response", "output": [assistant("A square.")]}
    ctxtrace.dump_context("t", {"model": "m", "input": [user([image])]}, response=reply)
    path = ctxtrace.dump_context("t", {"input": [user("Why?")], "previous_response_id": "resp_a"}).path
    command("snapshot", path, "-o", "b.json")
    ctxtrace.configure(redact=[r"\d+", r"[a-z]+:\w+"])
    assert ctxtrace.load(path).steps[0].blocks[0].media.dimensions == (2, 3)
    assert "A square." in [section.text for section in ctxtrace.load("b.json").steps[1].sections]


def test_steps_still_share_their_pieces():
    for turns in (1, 2):
        path = ctxtrace.dump_context("t", [system("Serve CUST-1."), *[user("Hello.")] * turns]).path
    [run] = load_runs(path)
    assert masked_run(run) is run
    ctxtrace.configure(redact=[r"CUST-\d+"])
    first, second = masked_run(run).calls
    assert first.pieces[0] is second.pieces[0] is not run.calls[0].pieces[0]
    [log] = load_runs(ROOT / "fixtures" / "logs" / "mini-swe-agent" / "bom.traj.json")
    calls = without_content(log).calls
    assert isinstance(calls[0].pieces, Prefix) and calls[0].pieces.items is calls[-1].pieces.items


def test_the_fixture_masks_an_old_baseline_and_an_update_rewrites_it(pytester, inner_pytest, monkeypatch):
    pytester.makepyfile(
        test_app="""
        import os, ctxtrace

        def test_one(context_snapshot):
            with context_snapshot():
                ctxtrace.dump_context("t", {"system": os.environ["RULES"], "query": "Hello."})
        """
    )

    def run(rules, *words):
        monkeypatch.setenv("RULES", rules)
        return inner_pytest(*words)

    run("Serve CUST-1042.", "--ctxtrace-update")
    [baseline] = pytester.path.rglob("test_one.json")
    monkeypatch.setenv("CTXTRACE_REDACT", r"CUST-\d+")
    run("Serve CUST-1042.").assert_outcomes(passed=1)
    failure = run("Be kind.").stdout.str()
    assert "[masked:redact]" in failure and "CUST-1042" not in failure and "CUST-1042" in baseline.read_text()
    run("Serve CUST-1042.", "--ctxtrace-update")
    assert "CUST-1042" not in baseline.read_text()


def test_the_list_masks_ids_and_labels_and_the_shown_id_opens():
    ctxtrace.dump_context("CUST-1042", "Hello.", meta={"customer": "CUST-1042"})
    ctxtrace.configure(redact=[r"CUST-\d+"])
    (entry,) = json.loads(command("list", "--format", "json").out)["traces"]
    assert "1042" not in json.dumps([entry["id"], entry["meta"]])
    assert command("show", entry["id"]).status == 0
