import pytest
from formats import prompts
from support import assistant, command, recorded, system, user

from ctxtrace import dump_context
from ctxtrace.checks import check_together

ASK = "Can I bring a dog?"
PASSAGE = "Dogs are welcome on a lead."
RULE = "-" * 21
SYSTEM_TEMPLATES = [
    "Answer from the notes below.\n<context>\n@\n</context>\nBe brief.",
    "Answer only from the documents.\n<documents>@</documents>",
    "Reply using the lease extracts.\n<lease_extracts>\n@\n</lease_extracts>",
    "Base your answer on the search results.\n\n## Search results\n@\n\n## House manners\nBe kind.",
    "Use the context to answer.\n\n**Context:**\n@\n\n**Instructions:**\nBe kind.",
    'Answer from the context.\nContext:\n"""\n@\n"""\nBe brief.',
    f"Use the following pieces of context to answer the user's question.\nIf you don't know, say so.\n{RULE}\n@",
    "You answer questions. Use the following pieces of retrieved context to answer. Be brief.\n\n@",
    f"Use the context information below to assist the user.\n{RULE}\n@\n{RULE}\n",
    "Here are the relevant documents for the context:\n\n@\n\nInstruction: Based on the above documents, answer.",
    "请根据参考资料回答。\n【参考资料】\n@\n【回答要求】\n简短。",
    "你是客服，只能依据知识库作答。\n<知识库>\n@\n</知识库>",
    "请总结知识库的内容来回答问题。\n以下是知识库：\n@\n以上是知识库。",
    "Stick to the CONTEXT.\nCONTEXT:\n@\nEND OF CONTEXT",
    "請根據以下資料回答問題：\n@",
]
REQUEST_TEMPLATES = [
    f"Answer from the context.\n\n### Context\n@\n\n### Question\n{ASK}",
    f"Context information is below.\n{RULE}\n@\n{RULE}\nGiven the context information, answer.\nQuery: {ASK}\nAnswer: ",
    f"Use the following pieces of context to answer the question.\n\n@\n\nQuestion: {ASK}\nHelpful Answer:",
    f"Use the following pieces of retrieved context to answer.\nQuestion: {ASK} \nContext: @ \nAnswer:",
    f"Answer the question based only on the following context:\n@\n\nQuestion: {ASK}",
    f"\nGiven the following information, answer the question.\n\nContext:\n\n    @\n\nQuestion: {ASK}\nAnswer:\n",
    f"Given these documents, answer the question.\nDocuments:\n@\nQuestion: {ASK}\nAnswer:",
    "已知信息：\n@\n\n根据上述已知信息，简洁地回答用户的问题。问题是：能带狗吗？",
]


def findings(*contexts):
    return check_together([recorded(*contexts)], rules=["empty-section"])[0].findings


@pytest.mark.parametrize("template", SYSTEM_TEMPLATES + REQUEST_TEMPLATES)
def test_a_template_warns_only_while_it_is_empty(template):
    def context(value):
        text = template.replace("@", value)
        return [system(text), user(ASK)] if template in SYSTEM_TEMPLATES else [user(text)]

    trace = recorded(*map(context, [PASSAGE, "", "[]", "None", "Nothing was found."]))
    (health,) = check_together([trace], rules=["empty-section"])
    assert [step.number for step in trace.steps if health.findings_at([step])] == [2, 3, 4]


@pytest.mark.parametrize("context", prompts(SYSTEM_TEMPLATES[0].replace("@", ""), ASK))
def test_every_format(context):
    (found,) = findings(context)
    assert (found.severity, found.section) == ("warning", "context")
    assert "Answer from the notes below." in found.evidence


@pytest.mark.parametrize("value", [[], "", " ", None, {}, "[]", [""]])
def test_a_named_part(value):
    (found,) = findings({"system": "只根据资料回答。", "检索结果": value, "query": "能带狗吗？"})
    assert found.section == "检索结果"


@pytest.mark.parametrize(
    "prompt",
    [
        "Use the following pieces of context to answer.",
        "Answer briefly, and cite your sources.\nSources:",
        "Use one heat source. Grill these pieces of meat over the source.\n\n-----Constraints-----\n1 < N < 60",
        "Use the context to fill this in.\n## Context\n\n\n## Decision\n\n\n## Outcome",
        "Be kind.\n<context>\n</context>",
        "Answer from what is in the <context></context> tags.",
        "Answer from the context.\n<memory>\n</memory>\n<user_context>\n</user_context>",
        "Answer from the context.\n```\n<context>\n</context>\n```",
        "Answer from the sources. Reply in this format:\n<answer>\n</answer>\n<sources>\n</sources>",
        f"Answer from the context.\n<context>\n</context>\nHere it is.\n<context>\n{PASSAGE}\n</context>",
        f"Answer from the context.\n## Context\n\n### Pets\n{PASSAGE}",
        f"Answer from the context.\n## Context\n\n## Pets\n{PASSAGE}",
        f"Answer from the context.\nContext:\nQuestion: Are cats allowed?\nAnswer: {PASSAGE}",
        "Answer from the context.\nContext:\nNone of the rooms has a bath.",
        f"Answer from the context.\nContext:\n---\ntitle: Pets\n---\n{PASSAGE}",
        f"Answer from the documents.\n<documents>\n{PASSAGE}\n</documents>\n<references>\n</references>",
    ],
)
def test_quiet(prompt):
    assert findings([system(prompt), user(ASK)]) == []


def test_quiet_when_the_text_comes_in_the_next_message_or_part():
    opening = "Answer from the following documents:"
    assert findings([system(opening), user(f"{PASSAGE * 30} {ASK}")]) == []
    assert findings([system(opening), system(PASSAGE), user(ASK)]) == []
    assert findings([user([{"type": "text", "text": text} for text in (opening, PASSAGE)])]) == []
    assert (
        findings({"system": "Answer from the documents.", "docs": [PASSAGE], "rag": [], "query": ASK}) == []
    )


def test_only_the_latest_request_counts():
    empty, filled = (user(REQUEST_TEMPLATES[0].replace("@", value)) for value in ("", PASSAGE))
    turns = [filled, assistant("Yes."), empty, assistant("Perhaps."), user("Thanks.")]
    (found,) = findings(turns[:1], turns[:3], turns)
    assert (found.step, found.last_step) == (2, 2)


@pytest.mark.parametrize("divider", ["-" * 20, "=" * 6, "*" * 10])
@pytest.mark.parametrize("opening", ["Answer from the context below.", "Use the context.\n## Context"])
def test_one_divider_is_not_a_pair_of_shorter_ones(opening, divider):
    assert findings([system(f"{opening}\n{divider}\n{PASSAGE}"), user(ASK)]) == []
    assert findings([system(f"{opening}\n{divider}\n\n{divider}"), user(ASK)])


@pytest.mark.parametrize("part", ["retrieved_chunks", "relevantDocs", "相关文档"])
def test_a_part_may_have_any_name_that_a_heading_may(part):
    context = {"system": "Answer from what was retrieved.", "query": ASK}
    assert findings(context | {part: []})
    assert findings(context | {part: [PASSAGE]}) == []


def test_show_names_the_parts_that_are_empty():
    path = dump_context("run", {"system": "Be brief.", "docs": [], "memory": None, "query": ASK}).path
    assert "Empty parts: docs, memory\n" in command("show", path).out


def test_a_line_at_the_foot_of_a_passage_is_no_slot():
    request = f"Search Result 1:\n{PASSAGE * 9}\nKennel search results: None\n"
    assert findings([system("Answer from the search results."), user(request)]) == []


def test_a_label_on_every_line_closes_no_slot():
    lines = ["Use the context to answer in any of the following cases:", "", "- A tool is needed."]
    assert findings([user("".join(f"System: {line}\n" for line in lines) + f"\n{ASK}")]) == []


def test_an_empty_heading_in_a_coding_agents_command_is_info():
    trace = recorded([user("Only use the files given.\n\n## Context\n\n")], meta={"agent": "codex"})
    assert [each.severity for each in check_together([trace], rules=["empty-section"])[0].findings] == [
        "info"
    ]
