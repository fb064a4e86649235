import json
import textwrap
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import recorded, replayed, system, tool_turn, user

import ctxtrace

SPLITS = [
    ("system", "Be kind.\n\n## Memory\nLikes tea.\n\n## Style\nShort.", "system memory system"),
    ("system", "Be kind.\n\nUser profile:\nName: Ana\n\nAnswer in French.", "system profile system"),
    ("system", "Answer from this.\n\nContext:\nPipes leak.\n\nRoofs too.", "system retrieval"),
    ("system", "Quote from the <documents></documents> tags.\n<documents>\nA\n</documents>\nBe brief.", "system retrieval system"),
    ("system", "<instructions>\nBe kind.\n<memory>Likes tea.</memory>\nBe brief.\n</instructions>", "system memory system"),
    ("system", "Examples:\nQuestion: 2+2?\nAnswer: 4\nObservation: none", "system"),
    ("system", "# Role\nHelp.\n# Task\nSort mail.\n# Tools\nUse them sparingly.\n# Summary\nBe kind.", "system"),
    ("system", "Be kind.\n```\n## Memory\n<documents>x</documents>\n```\nBe brief.", "system"),
    ("system", "Be kind.\n## Retrieved documents\n# Manual\n### Memory\n8 GB\n## Ports\nTwo.", "system retrieval"),
    ("system", "Be kind.\n<documents>\n## Memory\n8 GB\n</documents>", "system retrieval"),
    ("system", "Be kind.\r\n\r\n=== 用戶畫像 ===\r\n金卡\r\n\r\n=== 檢索結果 ===\r\n退款三天。", "system profile retrieval"),
    ("system", "你是客服。\n可用工具：\n- 查询订单\n\n回答要简短。", "system tools system"),
    ("user", "Use the context.\n\nContext:\nQuestion: Old?\nAnswer: Yes.\n\nQuestion: New?\nAnswer:", "system retrieval user"),
    ("user", "Answer briefly.\n<documents>\nPipes leak.\n</documents>\nDo pipes leak?", "system retrieval user"),
    ("user", "Summarise this.\n<documents>\nPipes leak.\n</documents>", "user retrieval"),
    ("user", "你是客服。\n【检索结果】\n【1】退款三天到账。\n\n退款多久到账？", "system retrieval user"),
    ("user", "=== 任务目标 ===\n订票\n历史摘要：\n问过价格。\n[工具：查票]\n有票\n=== 当前问题 ===\n买吗？", "user summary tool_results user"),
    ("user", "Fix this.\n## Summary\nIt crashes.\n## Context\nOn Linux.\n## Instructions\nRun it.", "user"),
    ("user", "Be kind.\n\nCurrent conversation:\nHuman: Hi\nAI: Hello\nHuman: Is it open?\nAI:", "system history user"),
    ("user", "Observation: 3 rows", "tool_results"),
    ("user", "<tool_output>\n## Memory\n8 GB\n</tool_output>", "tool_results"),
    ("user", "<system-reminder>Plan mode is on.</system-reminder>\nFix the bug.", "other user"),
    ("user", "Summary of the conversation so far:\nGoal: book a hall.\nRules: none.", "summary"),
    ("user", "Write a summary of the conversation so far.", "user"),
    ("assistant", "以下是此前对话的摘要：\n用户想订票。", "summary"),
    ("assistant", "## Summary\nI fixed it.\n## Memory\nUses 8 GB.", "history"),
]  # fmt: skip

REACT = (
    "Solve it. You have access to the following tools:\n\nsearch: finds pages\n\nUse the following format:\n\n"
    "Question: what is asked\nThought: your plan\nAction: a tool\nAction Input: its input\n"
    "Observation: what it gave\nFinal Answer: the answer\n\nBegin!\n\nQuestion: How tall is it?\nThought:"
)
ACTED = " Look it up.\nAction: search\nAction Input: tower\nObservation: 330 m\n## Memory\nCode: 7\nThought:"
FRAMEWORKS = [
    # LangChain
    ("user", "Use the following pieces of retrieved context. Be brief.\nQuestion: Why? \nContext: Pipes leak.\n\nRoofs too. \nAnswer:", "system user retrieval system"),
    ("user", "Use the following pieces of context to answer. Do not guess.\n\nPipes leak.\n\nQuestion: Why?\nHelpful Answer:", "system retrieval user"),
    ("user", "Answer from the following context:\nPipes leak.\n\nQuestion: Why?", "system retrieval user"),
    ("system", "Use the following pieces of context to answer.\nDo not guess.\n----------------\nPipes leak.", "system retrieval"),
    ("system", "Be brief. Use the following pieces of retrieved context. Do not guess.\n\nPipes leak.", "system retrieval"),
    ("user", "Rephrase it.\n\nChat History:\nHuman: Hi\nAssistant: Hello\nFollow Up Input: And then?\nStandalone question:", "system history user"),
    ("user", REACT, "system tools system user history"),
    ("user", REACT + ACTED, "system tools system user history tool_calls tool_results history"),
    ("system", REACT + ACTED, "system tools system user history tool_calls tool_results history"),
    # LlamaIndex
    ("user", "Context information is below.\n---------\nfile_path: a.md\n\nUser profile:\nA page.\n---------\nGiven the context information, answer.\nQuery: Why?\nAnswer: ", "system retrieval system user"),
    # Dify
    ("system", "Learn what is inside <context></context> tags.\n\n<context>\nPipes leak.\n</context>\n\nWhen you answer:\n- Be brief.", "system retrieval system"),
    ("user", "Learn this.\n<context>\nPipes leak.\n</context>\nBe brief.\n<histories>\nHuman: Hi\nAssistant: Hello\n</histories>\n\nHuman: Why?\n\nAssistant: ", "system retrieval system history user"),
    # RAGFlow
    ("system", "Be exact.\n    Here is the knowledge base:\n------\nID: 0\n├── Title: a.md\n└── Content:\n## Memory\n8 GB\n    The above is the knowledge base.\n\n# Citations\nCite.", "system retrieval system"),
    ("system", "你是助手。\n以下是知识库：\n退款三天到账。\n以上是知识库。", "system retrieval system"),
    # Haystack
    ("user", "Answer from these.\n    Documents:\n        Pipes leak.\n\n    Question: Why?\n    Answer:", "system retrieval user"),
    # Open WebUI
    ("user", '### Task:\nCite as [id] if a <source> tag has one.\n\n### Guidelines:\n- Be brief.\n\n### Output:\nProse.\n\n<context>\n<source id="1">Pipes leak.</source>\n</context>\n\n<user_query>\nWhy?\n</user_query>', "system retrieval user"),
    ("user", '### Task:\nCite.\n\n<context>\n<source id="1">Pipes leak.</source>\n</context>\n\nWhy?', "system retrieval user"),
    # FastGPT
    ("user", '参考 <Reference></Reference> 中的内容:\n\n<Reference>\n退款三天。\n</Reference>\n\n回答要求：\n- 不要提 <Reference></Reference>。\n\n问题:"""多久？"""', "system retrieval system user"),
    ("system", '你是助手。\n<Cites>\n{"id": "a1", "content": "退款三天。"}\n</Cites>', "system retrieval"),
    # CrewAI
    ("system", "You are a clerk.\nYou ONLY have access to the following tools, so invent none:\n\nTool Name: a\nTool Description: A.\n\nTool Name: b\nTool Description: B.\n\nIMPORTANT: Use this format:\n\n```\nThought: plan\nAction: a tool\nObservation: its result\n```", "system tools system"),
    ("user", "You are a clerk.\nCurrent Task: File it.\n\nThis is the context you're working with:\nIt is a bill.\n\nBegin! Do your best.", "system user retrieval system"),
    ("assistant", "```\nThought: Look.\nAction: a\nAction Input: {}\nObservation: 3 rows", "history tool_calls tool_results"),
    # smolagents, and other text protocols
    ("assistant", "Thought 1: Look.\nAction 1: Search[tower]", "history tool_calls"),
    ("assistant", "思考：先查。\n行动：查票\n行动输入：北京", "history tool_calls"),
    ("assistant", 'Action:\n```json\n{"action": "search", "action_input": "tower"}\n```', "tool_calls"),
    ("assistant", 'Checking.\n<tool_call>\n{"name": "a", "arguments": {}}\n</tool_call>\nOne moment.', "history tool_calls history"),
    ("user", "Call id: call_1\nObservation:\nUser profile:\nAna\n\nAny questions?", "tool_results"),
    ("user", "Call id: call_1\nError:\nNo such file", "tool_results"),
    ("system", "Examples:\nTask: Add.\nThought: Easy.\nCode:\n1+1\nObservation: 2\n\nNow solve yours.", "system"),
    ("user", "[read_file for 'a.py'] Result:\npass", "tool_results"),
    ("assistant", "思考：先查。\n行动：查票\n观察：有票\n思考：好了。\n最终答案：有票。", "history tool_results history"),
    ("assistant", "Checking.\n<tool_output>\n3 rows\n</tool_output>\nThere are three.", "history tool_results history"),
    ("assistant", "[工具：查票]\n有票", "tool_results"),
]  # fmt: skip
LOOKALIKES = [
    ("assistant", "Minutes.\nAction: Ana books the hall\nDue: Friday", "history"),
    ("assistant", "Thought 2: Done.\nAction 2: Finish[330 m]", "history"),
    ("assistant", "Write it so:\n```\nAction: a\nAction Input: b\n```", "history"),
    ("assistant", "**Action:** heat it\n**Observation:** it melts", "history"),
    ("user", "Answer my customers politely.\n\n<documents>\nPipes leak.\n</documents>\n\nWhy?", "system retrieval user"),
    ("user", "Be helpful.\n\nContext:\nPipes leak.\n\nWhy?", "system retrieval user"),
    ("user", "回答须简短。\n\n历史摘要：问过价格。\n\n给我订一张票。", "system summary user"),
    ("user", "Summarise these.\n## Documents\nPipes leak.\n\nRoofs too.", "user retrieval"),
    ("user", "## Documents\nQuestion: Can I return it?\nAnswer: Yes.\n\nHow long does it take?", "retrieval user"),
    ("user", "How tall is it?\n\nThought: Look.\nAction: a\nObservation: 330 m\nThought:", "user history tool_results history"),
    ("user", "<returncode>0</returncode>\n<output>\n## Memory\n8 GB\n</output>", "user"),
    ("system", "Collect the following user information:\n- name\n\nThen greet.", "system"),
    ("system", "【检索结果】\n手册\n\n## Memory\n8 GB\n\n历史摘要：问过价格。\n\n## Memory\n爱喝茶。", "retrieval summary memory"),
    ("assistant", "I will search.\nAction: a\nObservation: 3 rows", "history tool_results"),
    ("user", "New task:\nWrite a report.\n### Part one\nShort.", "user"),
    ("system", "## Available tools\nUse the following tools:\n\n### Helm\nList.\n\n### Pods\nGet.", "tools"),
    ("user", "It crashes.\nOS: Linux\nMemory: 16 GB\nWhy?", "user"),
    ("user", "It crashes.\n<details>\n<summary>The whole log</summary>\nBoom\n</details>", "user"),
    ("user", "Proofread this README:\n\n# Cache\n## Memory\nUses 8 GB.\n## User profile\nA page.", "user"),
    ("user", "帮我看看这份文档\n\n# 手册\n## 用户画像\n年轻人。", "user"),
    ("user", "I am stuck.\nContext: a Django app.\nQuestion: why is it slow?", "user"),
    ("user", "Here is the context:\nWe sell pipes.\n\nWrite a slogan.", "user"),
    ("user", "Why does my agent loop?\nThought: Look.\nAction: a\nObservation: none", "user"),
    ("user", "Tidy these notes.\nAction: heat it\nObservation: it melts", "user"),
    ("user", "Is my lease fair?\n<document>\nRent is due.\n</document>\nThanks.", "user retrieval user"),
    ("user", "Review it.\n<file>\n## Memory\n8 GB\n</file>", "user"),
    ("user", "Summary of the conversation so far:\nBooked.\nCurrent task: pay.", "summary"),
    ("assistant", "It goes so:\n```\nThought: a\nAction: b\nObservation: c\n```", "history"),
    ("system", "Be kind.\n````\n```\n## Memory\n```\n````\nBe brief.", "system"),
    ("system", "## Available tools\n- a\n## Context\nA shop.\n## Summary\nBe kind.", "tools system"),
    ("system", "## Retrieved documents\n[1] Manual\n## Memory\n8 GB\n[2] Hub\n## Ports\nTwo.\n## User profile\nAna", "retrieval profile"),
    ("system", "## Retrieved documents\n# Manual\n## Memory\n8 GB", "retrieval"),
    ("system", "## Retrieved documents\nA guide.\nUser profile: the page with your name.", "retrieval"),
    ("user", "Documents:\nRun this:\n```sh\nmake\n\nQuestion: Why?", "retrieval user"),
    ("user", "You are a clerk.\n## Memory\n- Likes tea.\n\nCancel the order.", "system memory user"),
    ("system", "Context:\nPipes leak.\n\nAnswer in French.", "retrieval system"),
]  # fmt: skip
SPLITS += FRAMEWORKS + LOOKALIKES


def sources_of(parts):
    return [source for source, _ in groupby(each.source for each in recorded(parts).steps[0].sections)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("role", "text", "sources"), SPLITS)
def test_headings_and_tags_set_the_source(role, text, sources, newline):
    text = text.replace("\r", "").replace("\n", newline)
    assert sources_of([{"role": role, "content": text}]) == sources.split()


FORMS = {
    "## Memory\n…": "memory",
    "User profile:\n…": "profile",
    "User profile: …": "profile",
    "<documents>\n…\n</documents>": "retrieval",
    "<tool_output>…</tool_output>": "tool_results",
    "【检索结果】\n…": "retrieval",
    "【檢索結果】…": "retrieval",
    "=== 用户画像 ===\n…": "profile",
    "历史摘要：…": "summary",
    "歷史摘要：\n…": "summary",
    "[工具：查票]\n…": "tool_results",
    "[工具：search_2] …": "tool_results",
    "可用工具：\n…": "tools",
}


@pytest.mark.parametrize(("form", "source"), FORMS.items())
@pytest.mark.parametrize("question", ["买吗？", "=== 当前问题 ===\n买票", "=== 任務目標 ===\n买票"])
def test_each_form_works_in_each_place(form, source, question):
    text = "回答须简短。\n\n" + form.replace("…", "一些内容。")
    for parts in ([system(text)], {"system": text, "docs": []}):
        assert sources_of(parts) == ["system", source]
    assert sources_of({"notes": text}) == ["other", source]
    for parts in ([user(f"{text}\n\n{question}")], {"query": f"{text}\n\n{question}"}):
        assert sources_of(parts) == ["system", source, "user"]


def test_a_growing_scratchpad_keeps_its_earlier_sections():
    trace = recorded(REACT, REACT + ACTED, REACT + ACTED + ACTED.replace("330", "331"))
    assert [step.lane for step in trace.steps] == ["main"] * 3
    assert not any(step.left for step in trace.steps)


LINES = st.sampled_from(sorted({line for _, text, _ in SPLITS for line in text.split("\n")}))


@given(st.sampled_from(["system", "user", "assistant"]), st.lists(LINES, max_size=12), LINES)
def test_no_character_is_lost_or_repeated(role, lines, tagged):
    text = "\n".join(lines)
    call = {"parts": [{"role": role, "content": text}], "tags": [{"text": tagged, "source": "memory"}]}
    assert "".join(section.text for section in replayed([call])[0].steps[0].sections) == text


PASSAGE = 'Refunds take "three" days.\n\t退款需要三天 🙂 to arrive'


@pytest.mark.parametrize(
    "paste",
    [
        str,
        lambda text: textwrap.indent(text, "    "),
        json.dumps,
        lambda text: json.dumps(json.dumps(text)),
        repr,
    ],
)
def test_a_tag_is_found_again_and_takes_only_its_own_span(paste):
    with ctxtrace.dump_context("tagged"):
        pasted = paste(ctxtrace.tag(PASSAGE, "docs", name="policy"))
        ctxtrace.dump_context(parts=[system(f"Before it. {pasted} After it.")])
    before, found, after = ctxtrace.load().steps[0].sections
    assert (before.source, found.source, found.name, after.source) == (
        "system",
        "retrieval",
        "policy",
        "system",
    )
    assert found.text.startswith("Refunds")
    assert found.text.endswith("arrive")


def test_a_short_tag_is_not_found_inside_a_word():
    call = {"parts": [user("The marigolds")], "tags": [{"text": "gold", "source": "profile"}]}
    assert [tag.text for tag in replayed([call])[0].unfound_tags] == ["gold"]


def test_a_tag_in_a_result_does_not_make_it_look_cut():
    turns = [user("Refunds?"), *tool_turn("search", {}, json.dumps({"hits": [PASSAGE], "total": 1}))]
    trace = replayed([{"parts": turns, "tags": [{"text": PASSAGE, "source": "retrieval"}]}])[0]
    assert "retrieval" in trace.steps[0].sources
    assert ctxtrace.check(trace).findings == []


def test_a_tagged_dict_is_found_as_python_prints_it():
    with ctxtrace.dump_context():
        profile = ctxtrace.tag({"name": "张三", "vip": True, "phone": None}, "profile")
        ctxtrace.dump_context(parts=[system(f"The customer is {profile}.")])
    assert "profile" in ctxtrace.load().steps[0].sources
