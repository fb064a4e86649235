"""The demo as text: the real commands' output on the two runs, with a word between."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from ctxtrace.checks import check
from ctxtrace.model import Trace
from ctxtrace.report.check import check_lines
from ctxtrace.report.diff import gate_lines
from ctxtrace.report.style import wrap
from ctxtrace.report.tokens import tokens_lines
from ctxtrace.workflows.gate import GateLimits, gate


def tour_lines(good: Trace, bad: Trace, width: int, colour: bool) -> Iterator[Text]:
    def say(words: str) -> Iterator[Text]:
        yield from (*map(Text, wrap(words, width)), Text())

    def command(typed: str, output: Iterable[Text]) -> Iterator[Text]:
        yield from (Text(f"$ ctxtrace {typed}", "bold"), *output, Text())

    health = check(bad)
    lost = health.findings[0].step
    yield from say("A booking agent served two customers, once in each of two releases. Its last words were:")
    for trace in (good, bad):
        yield Text(f"  {trace.id + ':':<14}{trace.steps[-1].reply.blocks[0].text}")
    yield Text()
    yield from say("The customer had set a limit of 5,000 euros. The checklist shows what went wrong.")
    yield from command(f"check {good.id}", check_lines([(check(good), good.steps)], width))
    yield from command(f"check {bad.id}", check_lines([(health, bad.steps)], width))
    yield from say(
        f"The context grows with each failed call, until a summary replaces the history at step {lost}."
    )
    yield from command(f"tokens {bad.id}", tokens_lines([(bad, bad.steps)], width, colour))
    yield from say(
        "At that step, the summary has lost a sentence, and retrieval has moved ahead of the history."
    )
    change = gate(good.steps[lost - 1], bad.steps[lost - 1], GateLimits())
    yield from command(f"diff {good.id}@{lost} {bad.id}@{lost}", gate_lines(change, width, colour))
    closing = (
        "Run `ctxtrace demo` in a terminal to step through both, or add `--keep FOLDER` to keep the traces."
    )
    yield from map(Text, wrap(closing, width))
