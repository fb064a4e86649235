"""The real OpenAI Agents SDK against a loopback server: each agent of each run gets a lane, with no alarm."""

import asyncio
import json
from itertools import count

import pytest
from fake_provider import Provider
from streams import Stream

import ctxtrace

agents = pytest.importorskip("agents")

from agents.extensions.handoff_filters import remove_all_tools  # noqa: E402
from agents.extensions.handoff_prompt import RECOMMENDED_PROMPT_PREFIX  # noqa: E402
from openai import AsyncOpenAI  # noqa: E402

ROLES = {
    "triage": "You route customers. Never answer billing questions yourself.",
    "billing": "You are the billing specialist. Never refund more than $500 without approval.",
    "support": "You are technical support. You must check the service status first.",
    "guard": "Say whether the message is abusive. Do not answer it.",
}


class Model(Provider):
    """Plays each user's `moves` in turn: the name of a tool to call, or None to answer. A guard only answers."""

    def __init__(self, moves):
        super().__init__()
        self.moves, self.numbers, self.callers = moves, count(1), {}

    def answer(self, path, body):
        request, n = json.loads(body), next(self.numbers)
        customer, role = request["user"], next(name for name, text in ROLES.items() if text.encode() in body)
        tool = None if role == "guard" else self.moves[customer].pop(0)
        self.callers[f"reply_{n}"] = customer, role
        text, arguments = f"Here is answer {n} for {customer}.", "{}"
        if tool in ("refund", "check_status", "ask_billing"):
            arguments = json.dumps({"input": f"Look into invoice {n} for {customer}."})
        reply, events = (chat if path.endswith("completions") else responses)(n, text, tool, arguments)
        return 200, Stream("chat", events) if request.get("stream") else reply


def chat(n, text, tool, arguments):
    call = {
        "index": 0,
        "id": f"call_{n}",
        "type": "function",
        "function": {"name": tool, "arguments": arguments},
    }
    message = {"role": "assistant"} | ({"tool_calls": [call]} if tool else {"content": text})
    head, choice = (
        {"id": f"reply_{n}", "created": 1, "model": "gpt-4o"},
        {"index": 0, "finish_reason": "stop"},
    )
    chunk = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    return head | {"object": "chat.completion", "choices": [choice | {"message": message}]}, [chunk]


def responses(n, text, tool, arguments):
    item = {"type": "function_call", "call_id": f"call_{n}", "name": tool, "arguments": arguments}
    if not tool:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }
    reply = {
        "id": f"reply_{n}",
        "object": "response",
        "status": "completed",
        "output": [item | {"id": f"item_{n}", "status": "completed"}],
    }
    return reply, [{"type": "response.completed", "sequence_number": 0, "response": reply}]


def team(model, customer, feature):
    """The triage agent of a team that uses one more feature of the SDK."""

    def agent(name, *tools):
        settings = agents.ModelSettings(extra_body={"user": customer})
        instructions = f"{RECOMMENDED_PROMPT_PREFIX}\n{ROLES[name]}"
        tools = [agents.function_tool(work, name_override=tool) for tool in tools]
        return agents.Agent(
            name, instructions=instructions, model=model, tools=tools, model_settings=settings
        )

    def work(input: str):
        return f"Done: {input}"

    async def screen(context, _, message):
        await agents.Runner.run(agent("guard"), message)
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=False)

    triage, billing, support = agent("triage"), agent("billing", "refund"), agent("support", "check_status")
    input_filter = remove_all_tools if feature == "filter" else None
    triage.handoffs = [agents.handoff(each, input_filter=input_filter) for each in (billing, support)]
    billing.handoffs = support.handoffs = [agents.handoff(triage, input_filter=input_filter)]
    if feature == "as tool":
        triage.tools = [billing.as_tool("ask_billing", "Asks the billing specialist.")]
    if feature == "guardrail":
        triage.input_guardrails = [agents.InputGuardrail(screen, run_in_parallel=False)]
    return triage


async def converse(agent, customer, feature, streamed):
    config, history = agents.RunConfig(tracing_disabled=True, nest_handoff_history=feature == "nested"), []
    for question in (
        f"I was charged twice on the invoice for {customer}.",
        "My VPN keeps dropping. Can you fix it?",
    ):
        history.append({"role": "user", "content": question})
        if streamed:
            result = agents.Runner.run_streamed(agent, history, run_config=config)
            async for _ in result.stream_events():
                pass
        else:
            result = await agents.Runner.run(agent, history, run_config=config)
        history = result.to_input_list()


def run_team(feature, api, streamed, customers, **options):
    """The trace, and the customer and the agent of each step."""
    agents.set_tracing_disabled(True)
    first = (
        ["ask_billing", "refund", None, None]
        if feature == "as tool"
        else ["transfer_to_billing", *["refund"] * 3, None]
    )
    second = ["transfer_to_support", "check_status", "transfer_to_triage", None]
    server = Model({customer: [*first, *second] for customer in customers})

    async def serve(url):
        async with AsyncOpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0) as client:
            model = (agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel)(
                "gpt-4o", client
            )
            await asyncio.gather(
                *(converse(team(model, each, feature), each, feature, streamed) for each in customers)
            )

    with server.serving() as url, ctxtrace.dump_context("team", **options):
        asyncio.run(serve(url))
    trace = ctxtrace.load("team")
    return trace, [server.callers[step.answer.id] for step in trace.steps]


@pytest.mark.parametrize(
    ("feature", "api", "streamed", "customers"),
    [
        ("handoffs", "responses", False, ["Ada", "Bo"]),
        ("guardrail", "chat", True, ["Ada"]),
        ("as tool", "responses", True, ["Ada"]),
        ("filter", "chat", False, ["Ada"]),
        ("nested", "responses", False, ["Ada", "Bo", "Cy"]),
    ],
)
def test_a_healthy_team(feature, api, streamed, customers):
    assert_lanes_and_no_alarm(*run_team(feature, api, streamed, customers))


def test_a_team_under_one_name_with_each_agents_constraint_declared():
    constraints = [ROLES[name].partition(". ")[2] for name in ("triage", "billing")]
    trace, callers = run_team("handoffs", "responses", False, ["Ada"], agent="desk", constraints=constraints)
    assert_lanes_and_no_alarm(trace, callers)
    bound = {role: step.declared.constraints for step, (_, role) in zip(trace.steps, callers, strict=True)}
    assert bound == {"triage": constraints[:1], "billing": constraints[1:], "support": None}


def assert_lanes_and_no_alarm(trace, callers):
    pairs = {(step.lane, caller) for step, caller in zip(trace.steps, callers, strict=True)}
    assert len(pairs) == len(trace.lanes) == len(set(callers))
    assert [finding for finding in ctxtrace.check(trace).findings if finding.severity != "info"] == []
