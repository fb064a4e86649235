import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace

UNFILLED = [
    "You work for {{ company.name }}.",
    "Today is {current_date}. Format dates as ISO.",
    "You are the assistant of ${COMPANY}.",
    "你是{品牌名称}的客服。",
    "当前用户是{{user_name}}，请礼貌回答。",
    "    You help {user_name} (a new customer) with returns.",
    'The customer asked: "{question}"',
    "The user's name is {name} and they're on the {plan} plan.",
    "Answer from the passages.\n\nContext:\n{context}",
    "Answer from the passages.\n<documents>{documents}</documents>",
    "## User profile\nName: {name}\nTier: gold",
    "Always respond with empathy to {customer_name}.",
    "Use this format:\nName, then date.\n\nYou work for {company}.",
    "Refunds are capped at ${max_refund}.",
    "- Role: {role}\n- Team: sales",
    "根据以下资料回答：{{#context#}}",
    "请根据以下文档回答：\n{context}",
    "You work for {{company-name}}.",
    "Hello {{user name}}, welcome.",
    "Your reply should be in {language}.",
    "Use the following format:\n\nThought: a plan\n\nBegin!\n\nQuestion: {input}",
    "Customer tier: {{ customer['tier'] }}",
]
FIELDS = (
    "Your input fields are:\n1. `question` (str):\nYour output fields are:\n1. `answer` (int):\n"
    "All interactions will be structured in the following way, with the appropriate values filled in.\n\n"
)
UNFILLED.append(FIELDS + "Your objective is: work for {company}.")
MEANT = [
    FIELDS + "[[ ## answer ## ]]\n{answer}        # note: the value you produce must be a single int value",
    FIELDS + "<question>\n{question}\n</question>\n\n<answer>\n{answer}\n</answer>",
    "The last crash was: #0 App->run() #1 {main} thrown in index.php on line 3",
    'Reply as {"name": "{name}", "tags": {}}.',
    "Call GET /users/{user_id}/orders for the list.",
    "Files are at https://{region}.shop.test/a and {project}/src.",
    "Save it as {slug}.md when done.",
    "Write `{{name}}` where it belongs.",
    "```\nDear {name}\n```",
    "Use the format {year}-{month}.",
    "Use this format:\n\nTitle: {title}\nBody: {body}",
    "## Output format\nA line for each.\n\n{title} by {author}",
    "Turns are structured in the following way.\n\n[[ topic ]]\n{topic}\n\n[[ label ]]\n{label}",
    "请按以下格式回答：\n结论：{结论}",
    'Greet people with "Hello {name}, welcome".',
    "Keep placeholders such as {count} intact. A text may open with {count}.",
    "Replace {city} with the city. The heading is Weather in {city}.",
    "Put your final answer in <answer>{answer}</answer>.",
    "Answer in the following format:\n\nTitle: {title}\n\nSummary: {summary}\n\nScore: {score}",
    "按以下格式输出：\n\n标题：{标题}\n\n摘要：{摘要}\n\n评分：{评分}",
    "Cite each claim with [{doc_id}] after the sentence.",
    "Finish with FINAL ANSWER: {answer}",
    "Your output must be:\nVerdict: {verdict}\nReason: {reason}",
    "## Output\n\nName: {name}\nAge: {age}",
    "Return your answer as {city}, {country}",
    "Write \\frac{ab}{cd} and x^{max} in LaTeX.",
    "The set {a} or {1, 2} or {}.",
    "BAR=widgets\n${BAR} daemon",
    "Logs are in ${HOME} and ${BUILD_DIR}.",
    'print(f"Total {total}")',
    "It failed:\n#0 app.php(9): run()\n#1 {main}",
    "import {useState} from 'react'",
    "<example>\nDear {name}\n</example>",
    "Be brief.\n<documents>\nOur mailer greets {name} in each of its letters.\n</documents>",
]


def findings(*contexts):
    return [found for found in ctxtrace.check(recorded(*contexts)).findings if found.rule == "placeholder"]


@pytest.mark.parametrize("prompt", UNFILLED + MEANT)
def test_system_prompts(prompt):
    assert len(findings([system(prompt), user("Hello")])) == (prompt in UNFILLED)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Write a welcome note for {customer_name}.", 1),
        ("Translate into French: {text}", 1),
        ("Context: {context}\n\nQuestion: {question}", 1),
        ("Why does my email say Dear {first_name}?", 0),
        ("Write a template that greets {name}.", 0),
        ("把 Hello {name} 翻译成中文", 0),
    ],
)
def test_requests(text, count):
    assert len(findings([user(text)])) == count


def test_replies_and_results_are_not_prompts():
    assert findings([user("Go"), *tool_turn("get", {}, "Dear {name}"), assistant("Dear {name}")]) == []


def test_a_prompts_slots_are_one_finding_while_they_last():
    broken = system("# Role\nYou serve {shop}.\n# Tone\nSpeak {{language}}.")
    turns = [user("Hi"), assistant("Hello"), user("Hours?")]
    mended = system(broken["content"].replace("{shop}", "Lumo").replace("{{language}}", "Dutch"))
    [found] = findings([broken, *turns[:1]], [broken, *turns], [mended, *turns])
    assert (found.step, found.last_step) == (1, 2)
    assert found.message.startswith("{shop}, {{language}} were") and "You serve {shop}" in found.evidence


def test_a_slot_in_a_markup_comment_is_a_pattern():
    assert findings([system("Leave every <!-- page {number} --> as it is."), user("Go.")]) == []


def test_a_slot_in_styled_html_is_code():
    assert findings([user('Explain this:\n<i class="icon"></i> Wrong ({{ entry.result }})')]) == []
    assert findings([system('Answer from <doc id="1">{passage}</doc>.'), user("Go.")])


@pytest.mark.parametrize(("slot", "count"), [("${vendor}", 0), ("{{vendor}}", 1)])
def test_a_shell_variable_typed_to_a_coding_agent_is_meant(slot, count):
    trace = recorded([user(f"I have moved {slot} to the new branch.")], meta={"agent": "codex"})
    assert sum(found.rule == "placeholder" for found in ctxtrace.check(trace).findings) == count


def test_the_evidence_shows_whole_words_and_marks_its_cuts():
    prompt = "You serve our shop. Never refund more than the order cost, and greet each buyer {name} warmly"
    [found] = findings([system(f"{prompt} before you look anything up in the catalogue."), user("Hi")])
    assert found.evidence.startswith("…Never refund") and found.evidence.endswith("anything up in…")
