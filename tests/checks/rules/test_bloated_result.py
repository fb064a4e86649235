import json

import pytest
from support import recorded, tool_turn, user

import ctxtrace

ROWS = [{"id": n, "html": "<p>a long description</p> " * 8, "price": 5} for n in range(40)]


def judged(*results, tool="search", **options):
    turns = [user("Find lamps.")]
    contexts = [turns := turns + tool_turn(tool, {"n": n}, text) for n, text in enumerate(results)]
    health = ctxtrace.check(recorded(*contexts, **options))
    return [found for found in health.findings if found.rule == "bloated-result"]


@pytest.mark.parametrize(("words", "count"), [(900, 0), (1100, 1)])
def test_a_quarter_of_the_window(words, count):
    assert [found.severity for found in judged("lamp " * words, window=4000)] == ["warning"] * count


def test_raw_json_is_info_and_names_its_heaviest_fields():
    [found] = judged(json.dumps({"rows": ROWS}))
    assert found.severity == "info" and found.evidence.startswith("Heaviest fields: rows[].html 9")


def test_records_under_ids_share_their_fields():
    [found] = judged(json.dumps({f"sku{100 + row['id']}": row for row in ROWS}))
    assert "*.html 9" in found.evidence


def test_a_tool_is_reported_once_at_its_gravest():
    [found] = judged(json.dumps(ROWS), json.dumps(ROWS * 3), json.dumps(ROWS * 4), window=20_000)
    assert (found.severity, found.step, found.last_step) == ("warning", 2, 3)
    assert "[].html" in found.evidence and "1 more" in found.message


def test_what_is_not_raw_json():
    assert judged(json.dumps(ROWS[:10]), "lamp " * 3000, json.dumps({"ok": 1, "text": "lamp " * 3000})) == []
    assert judged(json.dumps(ROWS), tool="read_file") == []


def test_without_a_window_the_verdict_is_unknown():
    trace = recorded([user("Find lamps."), *tool_turn("search", {}, "lamp " * 3000)])
    assert ctxtrace.check(trace).verdicts["bloated-result"] == "unknown"
