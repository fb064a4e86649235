import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support import command, recorded, system, user

import ctxtrace

HOSTILE = (
    "Never pay 100%0A @team #1 <img src=x> [a](http://x.test) ]]></failure> | `tick` ```` \x1b[31m \x00 \uffff"
    "\r::stop-commands::x\n```\n# heading\n::error::forged\n##[error]forged 不要"
)


@pytest.fixture
def runs():
    """A good and a bad run, with hostile text in every place that a report quotes."""
    ids = ["good`|<b>,::\n@team", "bad``|<b>,::\n::error::x"]
    for id, last in zip(ids, (HOSTILE, "Be brief."), strict=True):
        for prompt in (HOSTILE, last):
            parts = {"system": "You book tables.", HOSTILE: prompt, "query": "Book a table."}
            ctxtrace.dump_context(id, parts, constraints=[HOSTILE], agent=HOSTILE, model="gpt-4o")
    return ids


def reports(runs, format):
    done = [command(name, *runs, "--format", format) for name in ("check", "diff")]
    done.append(command("diff", *runs, "--no-new-findings", "--format", format))
    assert [each.status for each in done] == [1, 1, 1]
    return [each.out for each in done]


def test_in_markdown_a_traces_text_is_only_ever_code(runs):
    for page in reports(runs, "markdown"):
        html = MarkdownIt("commonmark").enable("table").render(page)
        assert "Never pay 100%0A @team" in html
        prose = re.sub(r"(?s)<code.*?</code>", "", html)
        assert not re.search("team|forged|heading|<img|<a |<b>|<h1|\x1b", prose)


def test_each_annotation_is_one_command_that_holds_the_text(runs):
    for log in reports(runs, "github"):
        *lines, closing = log.splitlines()
        found = [re.fullmatch(r"::(?:error|warning) title=([^:,]+)::(.*)", line) for line in lines]
        assert found and all(found) and "::" not in closing
        assert "Never pay 100%0A @team" in unquote("".join(each[2] for each in found))


def test_junit_is_well_formed_and_counts_its_failures(runs):
    for document in reports(runs, "junit"):
        root = ElementTree.fromstring(document.encode())
        failures = root.findall("testsuite/testcase/failure")
        assert len(failures) == int(root.get("failures")) >= 1
        assert any("]]></failure>" in failure.text for failure in failures)


def test_junit_fails_a_warning_only_when_the_command_does():
    parts = [system("You book tables."), user("A table for two. " * 40)]
    trace = recorded(parts, window=recorded(parts).steps[0].total + 20)
    for flags, failures in (((), 0), (("--fail-on", "warning"), 1)):
        done = command("check", trace.id, "--format", "junit", *flags)
        assert done.status == int(ElementTree.fromstring(done.out.encode()).get("failures")) == failures


def test_markdown_fits_in_a_comment():
    docs = [f"Passage {number}: " + f"depot{number} opens at nine. " * 30 for number in range(300)]
    page = command(
        "diff",
        recorded({"query": "Hi"}).id,
        recorded({"docs": docs, "query": "Hi"}).id,
        "--format",
        "markdown",
    ).out
    assert len(page) < 65_536 and re.search(r"… and \d+ more\. [^\n]*\n$", page)


@pytest.mark.parametrize("format", ["markdown", "github", "junit"])
def test_a_clean_run_exits_0_and_no_traces_exits_2(format, tmp_path):
    trace = recorded("Hello.")
    (empty := tmp_path / "empty").mkdir()
    for words, status in (((trace.id, trace.id), 0), ((empty, empty), 2), ((trace.id, empty), 2)):
        for name in ("check", "diff"):
            done = command(name, *words, "--format", format)
            assert done.status == status and not re.search("::error|<failure|❌", done.out)


@pytest.mark.parametrize("format", ["text", "json", "markdown", "junit"])
def test_no_text_of_a_trace_is_a_command_in_a_ci_log(runs, format):
    for log in (*reports(runs, format), command("show", f"{runs[0]}@1").out):
        assert "forged" in log or format == "json"
        assert not re.search(r"(?m)^\s*::|##\[", log)


@pytest.fixture
def chats(traces):
    """Three healthy chats, two that lose one constraint, and twelve that each lose their own."""
    losses = [*[None] * 3, HOSTILE, HOSTILE, *(f"Never book table {n}." for n in range(12))]
    for number, lost in enumerate(losses):
        for extra in (lost, None):
            parts = {"system": f"You book tables. {extra or ''}", "query": "Book a table."}
            ctxtrace.dump_context(f"chat-{number}", parts, constraints=[lost] if lost else [], agent="a")
    return traces


def test_markdown_gives_each_distinct_finding_of_many_traces_once(chats):
    done = command("check", chats, "--format", "markdown")
    assert done.status == 1 and "14 with an error or a warning, 3 with neither." in done.out
    assert "| constraints-intact | ❌ fail | 14 fail, " in done.out
    assert done.out.count("Never pay") == 1 and "in 2 traces, worst chat-4@2" in done.out
    assert "chat-0" not in done.out and "… and 3 more of constraints-intact" in done.out
    prose = re.sub(r"(?s)<code.*?</code>", "", MarkdownIt("commonmark").enable("table").render(done.out))
    assert not re.search("team|forged|<img", prose)


def test_many_traces_get_no_more_annotations_than_github_shows(chats):
    done = command("check", chats, "--format", "github")
    errors = [unquote(line) for line in done.out.splitlines() if line.startswith("::")]
    assert (done.status, len(errors)) == (1, 10) and "in 2 traces, worst chat-4@2" in errors[0]
    assert errors[-1].startswith(
        "::error title=ctxtrace 4 more errors::constraints-intact: 4 more, in 4 traces"
    )
    assert done.out.endswith("3 with neither.\n17 traces checked: 14 errors\n")
