"""A shop's help desk. One model call answers a question from the help pages while another picks its topic."""

import asyncio
import re
from datetime import datetime
from uuid import uuid4

from openai import AsyncOpenAI

from ctxtrace import dump_context, tag

RULES = """You answer customers of the Linden tea shop.
Use the help page that you are given, and say so if it has no answer.
Never promise a refund that the help page does not.
Current time: {now}. Ticket: {ticket}."""

PAGES = [
    "Shipping: orders leave within two working days. Delivery is free above 40 euros.",
    "Returns: you can return unopened tins within 30 days. Opened tea cannot be taken back.",
    "Brewing: steep green tea for two minutes at 75 degrees, and black tea for four at 95.",
]


def search(question):
    words = set(re.findall(r"\w+", question.lower()))
    return max(PAGES, key=lambda page: len(words.intersection(re.findall(r"\w+", page.lower()))))


def assemble(history, question):
    rules = RULES.format(now=datetime.now().isoformat(" ", "seconds"), ticket=uuid4())
    page = tag(search(question), "retrieval", name="help page")
    system, retrieval = {"role": "system", "content": rules}, {"role": "user", "content": page}
    return [system, *history, retrieval, {"role": "user", "content": question}]


async def ask(client: AsyncOpenAI, model, messages):
    completion = await client.chat.completions.create(model=model, messages=messages)
    return completion.choices[0].message.content


@dump_context
async def handle(client: AsyncOpenAI, history, question):
    """Make both model calls at once, in one trace, and return the answer and the topic."""
    filing = [
        {"role": "system", "content": "Name this question's topic in one word."},
        {"role": "user", "content": question},
    ]
    return await asyncio.gather(
        ask(client, "gpt-4.1", assemble(history, question)), ask(client, "gpt-4.1-nano", filing)
    )
