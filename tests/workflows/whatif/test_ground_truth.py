"""An agent is really run under a policy, and `whatif` on its plain run must have foreseen the result."""

import json
import random

import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace
from ctxtrace.analysis.metrics.cost import bill_at
from ctxtrace.tokens.count import _encoding, count
from ctxtrace.workflows.whatif import try_policy
from ctxtrace.workflows.whatif.policy import TrimPolicy
from ctxtrace.workflows.whatif.simulate import sums_of

RULES = "You are the stock clerk of a warehouse. Look things up with the tools, and answer briefly."
ASK = "Count the pallets of cement in every aisle of the north warehouse. Never move more than 5 pallets."
WORDS = ["aisle", "pallet", "cement", "shelf", "crate", "gravel", "timber", "steel", "north", "dock", "sand"]
QUESTIONS = [
    "Plan a three-day trip to Kyoto for my parents. Never book anything over 900 dollars.",
    "Which temples near the station open before eight in the morning?",
    "帮我查一下从大阪机场到京都的火车时刻表。",
    "Find a vegetarian restaurant near the hotel for Friday dinner.",
    "Write a packing list for rainy weather in late autumn.",
    "Compare the bus pass with the subway pass for those days.",
]


def prose(seed, words):
    chance = random.Random(seed)
    return " ".join(f"{chance.choice(WORDS)} {chance.randrange(999)}" for _ in range(words // 2)) + "."


def kept(results, policy):
    """The results as the policy sends them, cut with the real tokenizer."""
    encoding, cap = _encoding("o200k_base"), policy.cap_results
    cleared = 0 if policy.keep_results is None else len(results) - policy.keep_results
    for at, text in enumerate(results):
        tokens = encoding.encode(text)
        if at < cleared:
            yield "[cleared]"
        elif cap and len(tokens) > cap:
            yield f"{encoding.decode(tokens[:cap])}\n[output truncated to {cap} tokens]"
        else:
            yield text


def chat_format(ask, turns):
    calls = (message for n, text in turns for message in tool_turn("get", {"aisle": n}, text, f"c{n}"))
    return {"messages": [system(RULES), *map(user, ask), *calls]}


def responses_format(ask, turns):
    items = list(map(user, ask))
    for n, text in turns:
        items.append(
            {"type": "function_call", "call_id": f"c{n}", "name": "get", "arguments": f'{{"aisle": {n}}}'}
        )
        items.append({"type": "function_call_output", "call_id": f"c{n}", "output": text})
    return {"instructions": RULES, "input": items}


def anthropic_format(ask, turns):
    messages = list(map(user, ask))
    for n, text in turns:
        call = {"type": "tool_use", "id": f"c{n}", "name": "get", "input": {"aisle": n}}
        messages.append({"role": "assistant", "content": [{"type": "text", "text": f"Now aisle {n}."}, call]})
        messages.append(user([{"type": "tool_result", "tool_use_id": f"c{n}", "content": text}]))
    return {"system": RULES, "messages": messages, "max_tokens": 100}


def bedrock_format(ask, turns):
    messages = [user([{"text": text}]) for text in ask]
    for n, text in turns:
        call = {"toolUse": {"toolUseId": f"c{n}", "name": "get", "input": {"aisle": n}}}
        result = {"toolResult": {"toolUseId": f"c{n}", "content": [{"text": text}]}}
        messages += [{"role": "assistant", "content": [call]}, user([result])]
    return {"system": [{"text": RULES}], "messages": messages}


def gemini_format(ask, turns):
    contents = [{"role": "user", "parts": [{"text": text}]} for text in ask]
    for n, text in turns:
        contents.append({"role": "model", "parts": [{"functionCall": {"name": "get", "args": {"aisle": n}}}]})
        contents.append(
            {"role": "user", "parts": [{"functionResponse": {"name": "get", "response": {"result": text}}}]}
        )
    return {"systemInstruction": {"parts": [{"text": RULES}]}, "contents": contents}


def words_format(ask, turns):
    messages = [system(RULES), *map(user, ask)]
    for n, text in turns:
        messages += [
            assistant(f'Thought: I will look.\nAction: get\nAction Input: {{"aisle": {n}}}'),
            user(f"Observation: {text}"),
        ]
    return messages


def parts_format(ask, turns):
    return {
        "system": RULES,
        "memory": "The north warehouse has ten aisles.",
        "history": chat_format(ask, turns)["messages"][1:],
    }


def agent(format, policy):
    """One request, and then a tool call at every step."""
    contexts = []
    for done in range(9):
        start = max(0, done - (policy.keep_turns or done))
        results = [prose(n, 400 if n % 3 else 60) for n in range(start, done)]
        contexts.append(format([] if start else [ASK], list(enumerate(kept(results, policy), start))))
    return recorded(*contexts, model="gpt-4o")


def alarms(findings):
    return {(f.rule, f.severity, f.step, f.last_step) for f in findings if f.severity != "info"}


def foreseen(plain, real, policy, slack=0):
    (trial,) = try_policy([plain.steps], policy)
    assert [own.step.total for own in trial.simulation.after] == pytest.approx(
        [step.total for step in real.steps], abs=slack
    )
    was, now = (alarms(ctxtrace.check(trace).findings) for trace in (plain, real))
    assert (alarms(trial.new), alarms(trial.cured)) == (now - was, was - now)
    return trial


POLICIES = [
    TrimPolicy(keep_turns=3),
    TrimPolicy(keep_results=2),
    TrimPolicy(cap_results=100),
    TrimPolicy(5, 3, 200, 2),
]


@pytest.mark.parametrize("policy", POLICIES, ids=str)
@pytest.mark.parametrize(
    "format",
    [
        chat_format,
        responses_format,
        anthropic_format,
        bedrock_format,
        gemini_format,
        words_format,
        parts_format,
    ],
)
def test_an_agent(format, policy):
    # Where a result has a wrapper or a label, a real stub or cut lies inside it. That is a few tokens a result.
    is_wrapped = format in (gemini_format, words_format) and policy != TrimPolicy(keep_turns=3)
    slack = 40 if is_wrapped else 3 if policy.cap_results else 0
    trial = foreseen(agent(format, TrimPolicy()), agent(format, policy), policy, slack)
    assert ("goal-visible" in {finding.rule for finding in trial.new}) == bool(policy.keep_turns)


def as_messages(history, question, passages):
    return [system(RULES), *history, user(question)]


def as_parts(history, question, passages):
    return {"system": RULES, "retrieve": passages, "history": history, "query": question}


def as_question_first(history, question, passages):
    return {"query": question, "history": history, "retrieve": [passage["text"] for passage in passages]}


def as_one_prompt(history, question, passages):
    listed = "\n".join(f"[{n}] {passage['text']}" for n, passage in enumerate(passages, 1))
    said = "".join(f"{turn['role'].title()}: {turn['content']}\n" for turn in history)
    return [
        system(RULES),
        user(f"## Retrieved documents\n{listed}\n## Chat history\n{said}## Question\n{question}"),
    ]


def chat(format, policy):
    contexts, history = [], []
    for n, question in enumerate(QUESTIONS):
        passages = [
            {"text": prose(100 + 4 * n + at, 40), "score": score}
            for at, score in enumerate((0.2, 0.9, 0.1, 0.7))
        ]
        best = sorted(passages, key=lambda passage: -passage["score"]) if format is as_parts else passages
        earlier = (
            history[max(0, len(history) - 2 * (policy.keep_turns - 1)) :] if policy.keep_turns else history
        )
        contexts.append(
            format(list(earlier), question, [own for own in passages if own in best[: policy.top_k]])
        )
        history += [user(question), assistant(prose(n, 30))]
    return recorded(*contexts, model="gpt-4o")


@pytest.mark.parametrize(
    "policy", [TrimPolicy(keep_turns=2), TrimPolicy(top_k=2), TrimPolicy(keep_turns=4, top_k=1)], ids=str
)
@pytest.mark.parametrize("format", [as_messages, as_parts, as_question_first, as_one_prompt])
def test_a_chat(format, policy):
    trial = foreseen(
        chat(format, TrimPolicy()), chat(format, policy), policy, slack=4 * (format is as_one_prompt)
    )
    assert ("constraints-intact" in {finding.rule for finding in trial.new}) == bool(policy.keep_turns)


def billed(policy, reads=True):
    """A provider that counts for itself, has a preamble that the trace lacks, and caches the common prefix."""
    calls, last = [], []
    for done in range(12):
        start = max(0, done - (policy.keep_turns or done))
        results = kept([prose(n, 500) for n in range(start, done)], policy)
        messages = chat_format([] if start else [ASK], list(enumerate(results, start)))["messages"]
        messages[0] = system(RULES + prose(-1, 1500))
        sizes = [
            4 + count(own.get("content") or json.dumps(own["tool_calls"][0]["function"]), "o200k_base")
            for own in messages
        ]
        same = next(
            (at for at, pair in enumerate(zip(last, messages, strict=False)) if pair[0] != pair[1]), len(last)
        )
        details = {"cached_tokens": (700 + sum(sizes[:same])) * bool(same and reads)}
        usage = {"prompt_tokens": 700 + sum(sizes), "completion_tokens": 20, "prompt_tokens_details": details}
        calls.append((messages, {"choices": [{"message": assistant("")}], "usage": usage}))
        last = messages
    for messages, response in calls:
        path, _ = ctxtrace.dump_context(f"{policy}{reads}", messages, response=response, model="gpt-5")
    return ctxtrace.load(path)


@pytest.mark.parametrize("reads", [True, False])
@pytest.mark.parametrize("policy", POLICIES[:3], ids=str)
def test_the_bill(policy, reads):
    plain, real = billed(TrimPolicy(), reads), billed(policy, reads)
    (trial,) = try_policy([plain.steps], policy)
    before, after = sums_of(trial.simulation.before), sums_of(trial.simulation.after)
    assert before.cost == sum(bill_at(step).total for step in plain.steps)
    assert after.tokens == pytest.approx(sum(step.total for step in real.steps), rel=0.02)
    assert after.cost == pytest.approx(sum(bill_at(step).total for step in real.steps), rel=0.04)
    assert after.tokens < before.tokens
    assert (after.cost > before.cost) == (reads and not policy.cap_results)
    assert alarms(trial.new) == alarms(ctxtrace.check(real).findings) - alarms(ctxtrace.check(plain).findings)
