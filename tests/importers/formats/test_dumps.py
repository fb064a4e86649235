import pytest
from importers.rebuilt import LOGS, opened, records_in, saved, shown

import ctxtrace

FILE = LOGS / "dumps" / "refund.jsonl"


@pytest.mark.parametrize("form", ["lines", "array", "folder"])
def test_calls_are_grouped_by_id_and_ordered_by_time(form):
    records = records_in(FILE)
    for at, record in enumerate(records):
        saved([record], f"calls/{at}.json")
    refund, invoice = ctxtrace.load_all({"lines": FILE, "array": saved([records]), "folder": "calls"}[form])
    assert (refund.id, len(refund.steps), invoice.id) == ("退款-1", 2, "退款-2")
    assert shown(refund.steps[1]) == [
        "system: 你是客服。",
        "history: 我要退款",
        "history: 请给订单号",
        "retrieval: 七天内可退。",
        "user: 订单 42",
    ]


def test_two_whole_files_under_one_id_are_two_runs():
    for name in ("good", "bad"):
        saved([{"trace_id": 1, "ts": at, "parts": {"query": name}} for at in (1, 2)], f"runs/{name}.jsonl")
    assert [len(trace.steps) for trace in ctxtrace.load_all("runs")] == [2, 2]


def test_parts_may_be_listed():
    parts = [{"name": "system", "text": "Be brief."}, {"name": "docs", "content": ["a", "b"]}]
    (step,) = opened({"trace_id": "t", "parts": parts}).steps
    assert shown(step) == ["system: Be brief.", "retrieval: a", "retrieval: b"]
