import pytest
from support import assistant, recorded, system, user

import ctxtrace
from ctxtrace.analysis.metrics.reply_overlap import overlaps

A, B, C = "Pipes leak in frost.", "屋顶每年要检查一次。", "Boilers need a yearly service."
LAYOUTS = [
    ("## Retrieved documents\n{}\n\n## Style\nShort.", "[{n}] {text}\n\n1. One.\n2. Two.", "\n\n"),
    ("【检索结果】\n{}", "【{n}】{text}", "\n"),
    ("Context: {}", "{n}. {text}", "\n"),
    ("Context:\n{}", "Source {n}:\n{text}", "\n\n"),
    ("=== 参考资料 ===\n{}", "### 文档 {n}\n{text}", "\n"),
    ("Here is the knowledge base:\n------\n{}\nThe above is the knowledge base.", "ID: {n}\n{text}", "\n\n------\n\n"),
    ("<documents>\n{}\n</documents>", '<document index="{n}">\n{text}\n\nMore.\n</document>', "\n"),
    ("<context>{}</context>", '<source id="{n}">{text}</source>', ""),
    ("Be kind.\n{}", '<document index="{n}">\n{text}\n\nMore.\n</document>', "\n"),
    ("<Reference>\n{}\n</Reference>", "{text}\n\nMore.", "\n------\n"),
    ("Context information is below.\n-----\n{}\n-----\nGiven the context, answer.", "file_path: a.md\n\n{text}\n\nMore.", "\n\n"),
    ("Documents:\n{}", "- {text}", "\n"),
    ("Context:\n{}", "{text}", "\n\n"),
]  # fmt: skip


def pasted(layout, *texts, **options):
    frame, item, gap = layout
    items = (item.format(n=n, text=text) for n, text in enumerate(texts, 1))
    return recorded([system(frame.format(gap.join(items))), user("Why?")], **options)


def passages(trace):
    return [section.text for section in trace.steps[0].sections if section.source == "retrieval"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_pasted_block_is_cut_into_its_passages(layout):
    found = passages(pasted(layout, A, B, C))
    assert [[text for text in (A, B, C) if text in passage] for passage in found] == [[A], [B], [C]]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [((A, B), (C, A, B), "added"), ((A, B), (B, A), "moved"), ((A, B, C), (B, C), "removed")],
)
def test_a_diff_goes_passage_by_passage(layout, before, after, kind):
    changes = ctxtrace.diff(pasted(layout, *before), pasted(layout, *after)).changes
    assert [(change.kind, change.source) for change in changes] == [(kind, "retrieval")]


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if "{n}" in layout[1]])
@pytest.mark.parametrize(("number", "text"), [(1, A), (3, C)])
def test_a_number_cites_its_passage(layout, number, text):
    trace = pasted(layout, A, B, C, response={"choices": [{"message": assistant(f"Yes [{number}].")}]})
    step = trace.steps[0]
    assert [text in block.text for block in step.blocks if block.key in overlaps(trace)[step]] == [True]


@pytest.mark.parametrize(("text", "count"), [(f"[1] {A}\n[2] {B}", 2), (f"1. {A}\n2. {B}\n\n---\n{C}", 1)])
def test_a_named_part_is_cut_only_if_it_is_plainly_a_list(text, count):
    assert len(passages(recorded({"docs": text}))) == count


def test_a_passage_is_cited_by_the_number_that_it_has_now():
    prompts = [f"Context:\n[1] {A}\n[2] {B}", f"Context:\n[1] {B}\n[2] {A}"]
    response = {"choices": [{"message": assistant("Yes [1].")}]}
    trace = recorded(*([system(text), user("Why?")] for text in prompts), response=response, agent="rag")
    assert [list(overlaps(trace)[step]) for step in trace.steps] == [[s.blocks[0].key] for s in trace.steps]
