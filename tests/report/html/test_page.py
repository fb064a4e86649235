import json
import re
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import browser
import pytest
from support import ROOT, assistant, command, recorded, replayed, system, tool_turn, user

import ctxtrace
from ctxtrace.analysis.metrics.section_cost import load_of
from ctxtrace.report.html import page
from ctxtrace.report.html.contents import readable
from ctxtrace.report.style import SOURCE_LOOKS, visible
from ctxtrace.traces.build import build_trace
from ctxtrace.traces.privacy import without_content

FITS = "document.documentElement.scrollWidth <= document.documentElement.clientWidth"
# Opens every row as a reader would, and gives each one's source, text and tokens.
ROWS = """{
    for (let more; (more = document.querySelector("#pane > .more")); ) more.click();
    for (const row of document.querySelectorAll("#pane details:not([open]) summary")) row.click();
    [...document.querySelectorAll("#pane details")].map(row =>
        [".source", "pre", ".amount"].map(part => row.querySelector(part).textContent));
}"""
# Whether an element is on screen with nothing over it, so neither scrolled out of its box nor under a bar.
IS_SEEN = """(node => {
    const box = node.getClientRects()[0];
    return node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
})"""
# Goes through all the hits, and gives each one's count, its words and whether it can be seen.
HITS = f"""Array.from({{length: parseInt(document.querySelector("#hit-count").value)}}, () => {{
    document.querySelector("#next-hit").click();
    const [count, hit] = ["#hit-count", ".current"].map(part => document.querySelector(part));
    return [count.value, hit.textContent, [count, hit].every({IS_SEEN})];
}})"""
page_of = cache(page)


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not browser.PROGRAM:
        pytest.skip("Chromium is not installed")
    with browser.chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def show(tab):
    """Whatever a test does, the page must raise no error and ask for nothing."""

    def show(trace, fragment="", **looks):
        Path("page.html").write_text(page_of(trace), "utf-8")
        return tab.open(Path("page.html").absolute().as_uri() + fragment, **looks)

    yield show
    assert (tab.problems, len(tab.requests)) == ([], 1)


@cache
def bad_release():
    command("demo", "--keep", "runs")
    return ctxtrace.load("runs/bad-release.jsonl")


@pytest.fixture
def bad(traces):
    return bad_release()


def assert_shows(tab, step):
    tab.travel(f"location.hash = 'step={step.number}&fresh'")
    rows = tab.value(ROWS)
    assert [(source, tokens) for source, _, tokens in rows] == [
        (own.source, f"{own.tokens:,}") for own in step.sections
    ]
    for (_, text, _), section in zip(rows, step.sections, strict=True):
        expected = visible(readable(section.text, section.block)) or "(empty)"
        assert text.replace("\t", "    ")[:10_000] == expected[:10_000]


def search(tab, words):
    tab.press("/")
    tab.type(words)


def conversation(steps, kept=None):
    prompt, turns = "".join(f"😀 Step {n} of the routine is to check shelf {n}. " for n in range(30)), []
    for n in range(steps):
        turns += [
            user(f"What is on shelf {n}?"),
            *tool_turn("look", {"shelf": n}, f"Shelf {n} holds {n * 7} boxes."),
        ]
        yield [system(f"{prompt}The time is 10:{n // 60:02}:{n % 60:02}. {prompt}"), *turns[-(kept or 0) :]]


@pytest.mark.parametrize("kept", [None, 18])
def test_size_follows_distinct_content(kept):
    one, some, many = (len(page(recorded(*conversation(steps, kept)))) for steps in (1, 12, 48))
    assert (many - some) / 36 < min(1_500, 1.25 * (some - one) / 11)


def test_a_text_is_held_once(bad):
    assert page_of(bad).count("You arrange company events") == 1


def test_every_step_reads_as_the_core_has_it(show, bad):
    sliding = recorded(*conversation(34, kept=42))
    for trace, steps in ((bad, bad.steps), (sliding, [sliding.steps[at] for at in (0, 14, 32, 33)])):
        tab = show(trace)
        for step in reversed(steps):
            assert_shows(tab, step)


def test_the_sample_logs_read_as_the_core_has_them(show):
    """Only the logs that bring a new kind of section are opened, since the page knows nothing of formats."""
    seen = set()
    for trace in sorted(ctxtrace.load_all(ROOT / "fixtures" / "logs"), key=lambda trace: -len(trace.steps)):
        step = trace.steps[-1]
        kinds = {(block.source, block.opaque, block.empty) for block in step.blocks} | set(step.sources)
        if kinds - seen:
            assert_shows(show(trace), step)
            seen |= kinds


def test_real_runs_read_as_the_core_has_them(corpus, show):
    for trace in ctxtrace.load_all(corpus / "logs" / "codex"):
        tab = show(trace)
        for step in (trace.steps[len(trace.steps) // 2], trace.steps[-1]):
            assert_shows(tab, step)


def test_a_page_without_text_does_not_claim_a_pass(show, bad):
    assert show(build_trace(without_content(bad.run))).text("#tally") == "text not checked"


def test_one_click_shows_what_was_lost_and_what_replaced_it(show, bad):
    tab = show(bad)
    assert tab.text("#tally") == "1 error, 2 warnings"
    tab.click(".finding.error")
    assert tab.text("#step-title") == "Step 10 of 11"
    assert "compaction" in tab.text("#story")
    assert tab.text(".removed pre mark") == "The total must stay under 5,000 euros."
    assert "Earlier, the customer said" in tab.text(".added pre")
    assert "lost" in tab.texts(".reading")[0]
    tab.click("button.check.warn")
    assert (tab.text("#step-title"), "TimeoutError" in tab.text(".sought mark")) == ("Step 8 of 11", True)
    tab.click(".strip .lost")
    assert tab.text("#step-title") == "Step 10 of 11"


def test_keys_clicks_and_links_move_about(show, bad):
    tab = show(bad, "#step=4&view=reply")
    assert tab.text("#pane pre") == bad.steps[3].answer.blocks[0].text
    for keys, number in (
        (["ArrowRight"], 5),
        ("hh", 3),
        ("n", 8),
        ("n", 10),
        ("N", 8),
        ("Gl", 11),
        ("gh", 1),
    ):
        tab.press(*keys)
        assert tab.text("#step-title") == f"Step {number} of 11"
    tab.click("#curve", 0.52)
    tab.press("2")
    assert tab.value("location.hash") == "#step=6&view=changes"
    tab.click("#map", 0.01)
    assert "You arrange company events" in tab.text(".sought pre")
    tab = show(bad, "#step=99&view=constructor&section=-1&hit=9&q=%")
    assert tab.text("#step-title") == "Step 1 of 11"


def test_a_step_in_the_reference_is_where_the_page_opens(tab):
    for words in ("One", "Two", "Three"):
        path = ctxtrace.dump_context("run", [system("Count."), user(words)]).path
    command("export", f"{path}@2", "-o", "page.html")
    assert tab.open(Path("page.html").absolute().as_uri()).text("#step-title") == "Step 2 of 3"


def test_the_curve_has_the_colours_the_window_and_shares(show):
    tab = show(recorded([system("Be brief. " * 20), user("Hello")], window=100))
    fills = tab.value(
        "[...document.querySelectorAll('#curve [fill]')].map(path => path.getAttribute('fill'))"
    )
    assert fills == [SOURCE_LOOKS[source][0] for source in ("overhead", "user", "system")]
    assert tab.text("text.window") == "window 100"
    tab.press("%")
    assert (tab.texts(".level")[-1], tab.text("text.window")) == ("100%", "")


def test_a_recurring_event_hides_no_other(show):
    calls = [{"parts": parts} for parts in conversation(36)]
    calls[25]["response"] = {"error": {"message": "Overloaded"}}
    tab = show(replayed(calls)[0], "#step=20", width=360)
    tab.press("n")
    assert tab.text("#step-title") == "Step 26 of 36"
    tab.press("g")
    tab.click("#curve .event.error")
    assert "Overloaded" in tab.text("#story")


def test_stepping_stays_in_a_lane(show):
    main, helper = [system("You plan."), user("Plan a trip.")], [system("You search."), user("Find trains.")]
    calls = [
        ("planner", main),
        ("searcher", helper),
        ("planner", [*main, assistant("Go by train."), user("When?")]),
    ]
    tab = show(replayed([{"agent": agent, "parts": parts} for agent, parts in calls])[0])
    for key, number in (("l", 3), ("]", 2), ("l", 2), ("[", 1)):
        tab.press(key)
        assert tab.text("#step-title") == f"Step {number} of 3"
    tab.click(".lane:last-child")
    assert "Find trains." in tab.text("#pane")


@pytest.mark.parametrize(
    ("prompt", "old", "new"),
    [
        ("You handle 😀 refunds. Never refund over {} dollars in one day.", "500", "900"),
        ("你是客服助手。退款金额不得超过{}百元，请先核对订单。", "五", "九"),
    ],
)
def test_changed_words_are_marked(show, prompt, old, new):
    tab = show(
        recorded(*([system(prompt.format(word)), user("Hello")] for word in (old, new)), agent="clerk"),
        "#step=2&view=changes",
    )
    assert (tab.texts("del"), tab.texts("ins")) == ([old], [new])


def test_search_goes_to_the_step_that_first_has_the_words(show, bad):
    tab = show(bad)
    search(tab, "MUST  stay under 5,000")
    assert tab.texts(".hit .amount") == ["step 3"]
    tab.click(".hit")
    assert (tab.text("#step-title"), tab.text(".sought pre mark")) == (
        "Step 3 of 11",
        "must stay under 5,000",
    )
    search(tab, "(.*[\\")
    assert "Nothing in this run" in tab.text("#pane")


def test_every_hit_is_counted_once_and_ends_up_in_view(show):
    filler = "A line of no interest.\n"
    turns = [user("Find the needle."), *tool_turn("needle_finder", {}, f"{filler * 900}needle " * 2)]
    for n in range(20):
        turns += tool_turn("look", {"shelf": n}, "No needle here." if n in (4, 5) else f"Shelf {n} is bare.")
    replies = [f"{filler * 60}The needle is near.\n{filler * 60}Needle!", "Yes.", "A needle."]
    calls = []
    for n, reply in enumerate(replies):
        prompt = system(f"You look for a needle. The time is 10:00:0{n}.")
        calls.append({"parts": [prompt, *turns], "response": {"choices": [{"message": assistant(reply)}]}})
        turns += [assistant(reply), user("And the needle?")]
    (trace,) = replayed(calls)
    # Step 1 has the prompt, the request, a tool's name, two in its result, two equal results and the reply.
    steps = [1] * 9 + [2, 3, 3]
    for width, height in ((1366, 650), (360, 640)):
        tab = show(trace, width=width, height=height)
        search(tab, "needle")
        assert tab.text("#pane .empty") == "12 hits in 10 sections of the run. This step's context has 7."
        assert tab.value(f"[...document.querySelectorAll('.hit')].slice(0, 5).every({IS_SEEN})")
        hits = tab.value(HITS)
        assert [count for count, _, _ in hits] == [f"{n}/12 · step {at}" for n, at in enumerate(steps, 1)]
        assert all(re.match("(?i)needle", words) and is_seen for _, words, is_seen in hits), hits
        assert tab.value(FITS)
    for shift, count in ((False, "1/12"), (True, "12/12"), (True, "11/12")):
        tab.press("Enter", shift=shift)
        assert tab.text("#hit-count").startswith(count)


def test_a_link_keeps_the_view_and_back_returns_to_the_last(show, bad):
    tab = show(bad, height=650)
    search(tab, "eur")
    tab.type("os")
    tab.press("Enter", "Enter", "Enter")
    link, count = tab.value("location.hash"), tab.text("#hit-count")
    assert link.endswith("&q=euros&hit=3")
    tab.travel("history.back()")
    assert tab.value("location.hash") == "#step=1&view=search&q=euros" and tab.texts(".hit")
    tab.travel("history.back()")
    assert (tab.value("location.hash"), tab.value("document.querySelector('#search').value")) == (
        "#step=1",
        "",
    )
    tab = show(bad, link, height=650)
    assert tab.text("#hit-count") == count and tab.value(f"{IS_SEEN}(document.querySelector('.current'))")
    tab.press("Escape", "G", "1")
    tab.click("#pane details:nth-of-type(9) summary")
    place = "[scrollY, [...document.querySelectorAll('[open] pre')].map(text => text.textContent)]"
    before = tab.value(place)
    tab.press("%")
    assert tab.value(place) == before
    assert tab.value("location.hash") == "#step=11&section=9&scale=shares"
    tab = show(bad, "#step=11&section=9&scale=shares")
    assert (tab.text(".sought pre") in before[1], tab.texts(".level")[-1]) == (True, "100%")


def test_sections_sort_by_size_and_by_what_they_cost_to_carry(show, bad):
    tab = show(bad, "#step=9")
    tab.press("s")
    sizes = sorted((section.tokens for section in bad.steps[8].sections), reverse=True)
    assert tab.texts("#pane .amount") == [f"{size:,}" for size in sizes]
    heaviest = load_of(bad.steps, dict.fromkeys(bad.steps)).sections[0]
    tab.press("4")
    assert tab.texts(".hit b")[0] == f"{heaviest.carried:,.0f}"
    tab.click(".hit")
    assert tab.text("#step-title") == f"Step {heaviest.first.number} of 11"
    assert tab.text(".sought pre") == readable(heaviest.block.text, heaviest.block)
    assert set(tab.texts("#legend .source")) == {source for step in bad.steps for source in step.sources}


def test_a_subagent_leads_back_to_the_call_that_started_it(show):
    task = 'Find the night trains from Lyon to Turin.\nSave them as "C:\\new".'
    main, (call, result) = (
        [system("You plan."), user("Plan a trip.")],
        tool_turn("ask", {"task": task}, "None."),
    )
    calls = [
        {"agent": "planner", "parts": main, "response": {"choices": [{"message": call}]}},
        {"agent": "searcher", "parts": [system("You search."), user(task)]},
        {"agent": "planner", "parts": [*main, call, result]},
    ]
    tab = show(replayed(calls)[0], "#step=2")
    tab.click(".starter")
    assert tab.text("#step-title") == "Step 1 of 3" and task in tab.text("#pane pre")
    tab.click(".started")
    assert tab.text("#step-title") == "Step 2 of 3"
    tab.press("u")
    assert tab.text("#step-title") == "Step 1 of 3"


def test_a_huge_section_is_shown_a_page_at_a_time(show):
    log = "".join(f"line {n} of the build went well\n" for n in range(8_000)) + "the needle"
    tab = show(recorded([user("Build it."), *tool_turn("build", {}, log)]))
    tab.value(ROWS)
    assert len(log) > 250_000 and len(tab.text("#pane")) < 30_000
    search(tab, "needle")
    tab.click(".hit")
    assert tab.text(".sought pre mark") == "needle"


HOSTILE = "</script></title></style><!--<script>document.title='x'</script><img src=x onerror=\"document.title='x'\">$data ${x} &amp; \x00\x1b[2J\u202e\ud800"


def test_hostile_text_stays_text(show):
    first = [
        system(f"# {HOSTILE}\n{HOSTILE} one"),
        user(HOSTILE),
        *tool_turn(HOSTILE, {HOSTILE: 1}, "W" * 3000),
    ]
    second = [system(f"# {HOSTILE}\n{HOSTILE} two"), user("Go on.")]
    options = {
        "goal": HOSTILE,
        "constraints": [HOSTILE],
        "model": HOSTILE,
        "meta": {HOSTILE: HOSTILE, "__proto__": 1},
    }
    calls = [{"parts": parts, "trace": HOSTILE, "agent": "a", **options} for parts in (first, second)]
    (trace,) = replayed(
        [
            *calls,
            {
                "parts": [user("Hi")],
                "trace": HOSTILE,
                "agent": HOSTILE,
                "response": {"error": {"message": HOSTILE}},
            },
        ]
    )
    tab = show(trace, width=390)
    assert_shows(tab, trace.steps[0])
    for key in "l234]31":
        tab.press(key)
        tab.value(ROWS)
        assert tab.value(FITS) and not {"\0", "\x1b", "\u202e", "\ud800"} & set(
            tab.value("document.body.innerText")
        )
        assert tab.value("[document.scripts.length, document.images.length]") == [2, 0]
    assert tab.value("document.title").startswith("</script></title>")


def test_the_policy_allows_no_request(tab, bad):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    Path("page.html").write_text(page_of(bad), "utf-8")
    tab.open(Path("page.html").absolute().as_uri())
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        url = json.dumps(f"http://127.0.0.1:{server.server_port}/")
        try:
            tab.value(
                f"Promise.allSettled([fetch({url}), Object.assign(new Image(), {{src: {url}}}).decode()])"
            )
        finally:
            server.shutdown()
    assert asked == []
    assert "Content Security Policy" in str(tab.problems)


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1600, "light")])
def test_it_fits_and_follows_the_colour_scheme(show, bad, width, scheme):
    tab = show(bad, "#step=10", width=width, scheme=scheme)
    is_light = "getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0] > 128"
    assert (tab.value(FITS), tab.value(is_light)) == (True, scheme == "light")
    tab.click("#theme")
    assert tab.value(is_light) == (scheme == "dark")


def test_a_laptops_first_screen_has_a_section(show, bad):
    tab = show(bad, width=1366, height=650)
    box = "document.querySelector('{}').getBoundingClientRect()".format
    assert tab.value(f"{box('#pane summary')}.bottom <= {box('footer')}.top")
    assert tab.value(f"{box('#curve .pill')}.bottom <= {box('#curve')}.bottom")


def test_uncounted_tokens_and_an_assumed_window_are_named(show):
    turns = [
        user("The parcel passed a depot. " * 1000),
        {"role": "assistant", "content": "Yes."},
        user("And?"),
    ]
    reply = {"type": "message", "content": [], "usage": {"input_tokens": 2000, "output_tokens": 1}}
    trace = recorded({"model": "claude-sonnet-4-5", "messages": turns}, response=reply)
    tab = show(trace)
    assert "more sent but not counted" in tab.text("#step-facts")
    assert "an assumed window" in tab.text("#room")
    assert tab.value(ROWS)[0][2] == f"{trace.steps[0].sections[0].tokens:,}"


def test_the_legend_explains_unseen_tokens(show):
    reply = {"type": "message", "content": [], "usage": {"input_tokens": 9000, "output_tokens": 1}}
    tab = show(recorded({"model": "claude-sonnet-4-5", "messages": [user("Hello")]}, response=reply))
    assert "unseen" in tab.texts("#legend .source")
    assert "unseen: tokens that the provider counted" in tab.text("#key")
