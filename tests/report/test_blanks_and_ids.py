"""What a provider refuses a request for can be seen: empty blocks, and call ids."""

import json

from requests_in import anthropic, chat
from support import command, recorded

import ctxtrace
from ctxtrace.report.html.data import page_data

ASKED = [anthropic.say("user", "Weather?"), anthropic.call("toolu_1"), anthropic.result("toolu_1")]
BLANKS = [anthropic.say("assistant", ""), anthropic.say("user", " \n")]


def path_of(name, request):
    return ctxtrace.dump_context(name, request).path


def test_show_has_empty_blocks_and_call_ids():
    path = path_of("run", anthropic.request(ASKED + BLANKS))
    shown = command("show", path).out
    assert shown.count("weather · toolu_1") == 2
    assert "empty assistant text" in shown and "(empty)" in shown and "(only white space: ' \\n')" in shown
    sections = json.loads(command("show", path, "--format", "json").out)["sections"]
    assert [section.get("call_id") for section in sections] == [None, "toolu_1", "toolu_1", None, None]


def test_the_page_has_them_too():
    sections = page_data(recorded(anthropic.request(ASKED + BLANKS)), None)["sections"]
    assert [(name, call_id) for _, name, _, _, call_id in sections][2:4] == [
        ("weather", "toolu_1"),
        ("empty assistant text", ""),
    ]


def test_an_empty_block_is_a_change():
    paths = path_of("a", anthropic.request(ASKED)), path_of("b", anthropic.request(ASKED + BLANKS[:1]))
    result = command("diff", *paths)
    assert result.status == 1 and "empty assistant text" in result.out and "(empty)" in result.out


def test_diff_tells_of_an_id_that_is_shared_on_one_side_only():
    def run(name, *ids):
        turns = [turn for each in ids for turn in (chat.call(each), chat.result(each))]
        return path_of(name, chat.request([chat.say("user", "Weather?"), *turns]))

    good, renamed, shared = run("good", "a", "b"), run("renamed", "c", "d"), run("shared", "a", "a")
    result = command("diff", good, shared)
    assert result.status == 0 and "in shared@1 2 calls have the id a" in result.out
    assert "Call ids" not in command("diff", good, renamed).out
