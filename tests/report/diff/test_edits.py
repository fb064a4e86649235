import json

import pytest

from ctxtrace.model import Block, Source
from ctxtrace.report.diff.edits import edit_lines
from ctxtrace.text.volatile import Volatile


def edit(old, new, colour=True):
    before, after = (Block(Source.TOOL_RESULTS, "read", text) for text in (old, new))
    return [line.plain for line in edit_lines(before, after, Volatile(exact=False), 100, colour)]


def test_without_colour_carets_stand_under_the_changed_cells():
    assert edit("通过短信通知", "通过邮件通知", colour=False) == [
        *("- 通过短信通知", "      ^^^^"),
        *("+ 通过邮件通知", "      ^^^^"),
    ]
    assert edit('{"a": "paid"}', '{"a": "open"}', colour=False) == ["  a", '- "paid"', '+ "open"']


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("pay now\nthen go", "pay now \nthen go", "+ pay now·"),
        ("pay now\nthen go", "pay later \nthen go", "+ pay later·"),
        ("pay now", "pay\tlater", "+ pay→later"),
        ("pay now", "\ufeffpay now", "+ \\ufeffpay now"),
        ("one\ntwo\nthree", "one\r\ntwo\nthree", "+ one\\r"),
        ("a caf\xe9 here", "a cafe\u0301 here", "+ a cafe\\u0301 here"),
        ("use paypal", "use p\u0430ypal", "  U+0061 latin small letter a → U+0430 cyrillic small letter a"),
        ("好,的", "好，的", "  U+002C comma → U+FF0C fullwidth comma"),
        ('{"id": 1}', '{"id\u200b": 1}', '  ["id\\u200b"]'),
    ],
)
def test_what_the_eye_would_miss_is_spelt_out(old, new, shown):
    assert shown in edit(old, new)


def test_other_line_endings_are_one_note_and_hide_no_edit():
    text = "".join(f"row {n} is open\n" for n in range(50))
    other = text.replace("row 30 is open", "row 30 is shut").replace("\n", "\r\n")
    assert edit(text, other) == [
        "  line endings: LF → CRLF",
        "  line 31",
        "- row 30 is open",
        "+ row 30 is shut",
    ]


def test_timestamps_on_every_line_hide_no_edit():
    def log(day, state):
        return "\n".join(
            f"2026-03-0{day} 09:15:{n:02} job {n} {state if n == 40 else 'ok'}" for n in range(60)
        )

    assert edit(log(1, "ok"), log(2, "failed")) == [
        "  line 41",
        "- 2026-03-01 09:15:40 job 40 ok",
        "+ 2026-03-02 09:15:40 job 40 failed",
    ]


def test_large_json_is_given_by_path_and_a_new_item_shifts_nothing():
    def rows(day):
        return [{"id": n, "at": f"2026-03-0{day}T09:15:02Z", "state": "open"} for n in range(2000)]

    new = [{"id": -1}, *rows(2)]
    new[1500]["state"] = "shut"
    assert edit(json.dumps({"rows": rows(1)}), json.dumps({"rows": new})) == [
        *("  rows[0]", '+ {"id": -1}'),
        *("  rows[1500].state", '- "open"', '+ "shut"'),
    ]


def test_an_item_edited_beside_a_new_one_is_still_itself():
    old = [{"sku": "bell", "colour": "red", "stock": 4}]
    new = ["note", {"sku": "bell", "colour": "red", "stock": 3}]
    assert edit(json.dumps(old), json.dumps(new)) == ["  [0]", '+ "note"', "  [1].stock", "- 4", "+ 3"]
