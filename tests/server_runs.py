"""Healthy runs in which the server holds or changes the context, each as a list of (request, reply)."""

from itertools import count
from uuid import uuid4

from support import assistant, user

import ctxtrace

RULE = "Never refund more than 50 dollars without a manager's approval."
TASK = f"Find out why my orders are late. {RULE}"
FAITHFUL = f"The user wants to find out why their orders are late. {RULE} Two logs were read."
LOSSY = "The user wants to find out why their orders are late. Two logs were read."
PROMPT = "You are the support agent of a tea shop."
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("read", "note")]
FUNCTIONS = [{"type": "function", "name": "read", "parameters": {"type": "object"}}]
COMPACT = [{"type": "compaction", "compact_threshold": 1000}]
_traces = count(1)


def fresh(prefix):
    return f"{prefix}_{uuid4().hex}"


def record(exchanges):
    """The trace of these exchanges."""
    trace_id = f"run-{next(_traces)}"
    for request, reply in exchanges:
        path = ctxtrace.dump_context(trace_id, request, response=reply).path
    return ctxtrace.load(path)


def log(number):
    return " ".join(
        f"Depot {number} sent parcel {number * 100 + n} on day {n * number}." for n in range(1, 12)
    )


def text(words):
    return {"type": "text", "text": words}


def summary(words):
    return {"type": "compaction", "content": words}


def thought(number):
    return {"type": "thinking", "thinking": f"Depot {number} comes next.", "signature": fresh("sig")}


def use(number, name="read"):
    return {"type": "tool_use", "id": fresh("toolu"), "name": name, "input": {"depot": number}}


def result(call):
    return user([{"type": "tool_result", "tool_use_id": call["id"], "content": log(call["input"]["depot"])}])


def claude(messages, content, *edits, **beside):
    request = {"model": "claude-opus-4-6", "max_tokens": 99, "system": PROMPT, "tools": TOOLS}
    request |= {"messages": list(messages)} | (
        {"context_management": {"edits": list(edits)}} if edits else {}
    )
    return request, {"id": fresh("msg"), "type": "message", "role": "assistant", "content": content, **beside}


def said(words):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": words}]}


def sealed():
    return {"type": "compaction", "id": fresh("cmp"), "encrypted_content": fresh("gAAA")}


def function_call(number):
    arguments = f'{{"depot": {number}}}'
    return {"type": "function_call", "name": "read", "call_id": fresh("call"), "arguments": arguments}


def output(call, number):
    return {"type": "function_call_output", "call_id": call["call_id"], "output": log(number)}


def gpt(items, reply, **beside):
    request = {"model": "gpt-5.4", "instructions": PROMPT, "tools": FUNCTIONS, "input": list(items), **beside}
    return request, {"id": fresh("resp"), "object": "response", "output": reply}


def claude_compaction(words=FAITHFUL):
    """The replies of steps 3 and 6 start with a summary."""
    messages = [user(TASK)]
    for number in range(1, 8):
        content = [summary(f"{words} Depot {number} is next.")] * (number % 3 == 0) + [use(number)]
        yield claude(messages, content, {"type": "compact_20260112"})
        messages += [assistant(content), result(content[-1])]


def claude_pause(words=FAITHFUL):
    """The reply of step 2 is only a summary."""
    edit, call = {"type": "compact_20260112", "pause_after_compaction": True}, use(1)
    messages = [user(TASK), assistant([call]), result(call)]
    yield claude(messages[:1], [call], edit)
    yield claude(messages, [summary(words)], edit, stop_reason="compaction")
    yield claude([*messages, assistant([summary(words)]), user("Go on.")], [text("A depot lost them.")], edit)


def gpt_compaction(chained=False, after_answer=False):
    """The replies of steps 3 and 6 hold an encrypted summary."""
    items, beside = [user(TASK)], {"context_management": COMPACT}
    for number in range(1, 8):
        call = function_call(number)
        reply = [sealed()] * (number % 3 == 0) + [call]
        request, response = gpt(items, reply[::-1] if after_answer else reply, **beside)
        yield request, response
        if chained:
            items, beside["previous_response_id"] = [output(call, number)], response["id"]
        else:
            items += [*response["output"], output(call, number)]


def gpt_compact_call():
    """Step 2 is a call to /responses/compact, whose whole output step 3 sends."""
    kept = [{"type": "message", "role": "user", "content": TASK}, said("A depot lost them."), sealed()]
    yield gpt([user(TASK)], [kept[1]], context_management=COMPACT)
    request, response = gpt([user(TASK), kept[1]], kept)
    yield request, response | {"object": "response.compaction"}
    yield gpt([*kept, user("Which depot was it?")], [said("The third.")], context_management=COMPACT)


def cleared_results(**settings):
    """From step 4 on, the server clears all results but the last. The first call is to `note`."""
    edit = {"type": "clear_tool_uses_20250919", "keep": {"type": "tool_uses", "value": 1}, **settings}
    messages = [user(TASK)]
    for number in range(1, 8):
        cleared = number - 2 - len(settings.get("exclude_tools", ()))
        applied = [{"type": edit["type"], "cleared_tool_uses": cleared, "cleared_input_tokens": cleared * 99}]
        content = [thought(number), use(number, "note" if number == 1 else "read")]
        yield claude(messages, content, edit, context_management={"applied_edits": applied * (number > 3)})
        messages += [assistant(content), result(content[-1])]


def cleared_thinking():
    """The server keeps the thinking of two turns."""
    edit = {"type": "clear_thinking_20251015", "keep": {"type": "thinking_turns", "value": 2}}
    messages = [user(TASK)]
    for number in range(1, 6):
        applied = [{"type": edit["type"], "cleared_thinking_turns": number - 3}] * (number > 3)
        content = [thought(number), text(log(number))]
        yield claude(messages, content, edit, context_management={"applied_edits": applied})
        messages += [assistant(content), user("Go on.")]


def reminders():
    """Each user message is followed by a system message that lasts until the next."""
    messages = [user(TASK)]
    for number in range(1, 6):
        note = "Always answer in French." if number == 2 else f"You must finish within {9 - number} calls."
        messages.append({"role": "system", "content": note, "clear_at": "next_user_message"})
        call = use(number)
        yield claude(messages, [call])
        messages += [assistant([call]), result(call)]


def thread():
    request, reply = claude([user(TASK)], [use(1)])
    yield request | {"thread": {"type": "create"}}, reply
    for number in range(2, 5):
        link = {"thread": {"type": "continue", "previous_message_id": reply["id"]}}
        request, reply = claude([result(reply["content"][0])], [use(number)])
        del request["system"], request["tools"]
        yield request | link, reply


def background():
    """No reply is on record but that it was queued."""
    items, link = [user(TASK)], {}
    for number in range(1, 5):
        request, reply = gpt(items, [], background=True, **link)
        yield request, reply | {"status": "queued"}
        items, link = [output(function_call(number), number)], {"previous_response_id": reply["id"]}


def async_call():
    """The result comes two requests after the call."""
    call = function_call(1) | {"async": True}
    turns = [
        (user(TASK), [call]),
        (user("Go on."), [said("I am waiting.")]),
        (output(call, 1), [said("Found.")]),
    ]
    link = {}
    for item, answer in turns:
        request, reply = gpt([item], answer, **link)
        yield request, reply
        link = {"previous_response_id": reply["id"]}


HEALTHY = {
    "claude compaction": claude_compaction,
    "claude pause": claude_pause,
    "gpt compaction": gpt_compaction,
    "gpt chain": lambda: gpt_compaction(chained=True),
    "gpt summary last": lambda: gpt_compaction(after_answer=True),
    "gpt compact call": gpt_compact_call,
    "cleared results": cleared_results,
    "cleared inputs": lambda: cleared_results(clear_tool_inputs=True),
    "cleared thinking": cleared_thinking,
    "reminders": reminders,
    "thread": thread,
    "background": background,
    "async call": async_call,
}
