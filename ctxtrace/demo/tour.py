"""The demo as text, for when there is no terminal: the real commands' output on the two runs."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from ctxtrace.checks import check
from ctxtrace.client.behaviour import Behaviour
from ctxtrace.client.sender import Sender
from ctxtrace.client.variants import Original
from ctxtrace.model import Step, Trace
from ctxtrace.report.check import check_lines
from ctxtrace.report.diff import gate_lines
from ctxtrace.report.style import spaced, wrapped
from ctxtrace.report.tokens import tokens_lines
from ctxtrace.report.why import why_lines
from ctxtrace.workflows.gate import GateLimits, gate
from ctxtrace.workflows.why import Inquiry

_START = "A booking agent served two customers, once in each of two releases. Its last words were:"
_CHECK = "The customer had set a limit of 5,000 euros. The checklist shows what went wrong."
_TOKENS = "The context grows with each failed call, until a summary replaces the history at step {step}."
_DIFF = "At that step, the summary has lost a sentence, and retrieval has moved ahead of the history."
_WHY = (
    "Which of the two made it overspend? `why` undoes each and asks the model again. "
    "Here that is the script, served on this machine while the demo runs."
)
_NO_SERVER = "The last part, `why`, is left out, since this machine allows no local server for the script."
_HINT = "Run `ctxtrace demo` in a terminal to step through both, or add `--keep FOLDER` to keep the traces."
_OVERSPENDS = "book_venue:Atlantico"
"""The behaviour that `why` explains, as `--calls` takes it."""


def tour_lines(good: Trace, bad: Trace, model_url: str, width: int, colour: bool) -> Iterator[Text]:
    """The whole tour: each run's last reply, then `check`, `tokens`, `diff` and `why`, each introduced."""
    health = check(bad)
    lost_at = health.findings[0].step
    before, after = good.steps[lost_at - 1], bad.steps[lost_at - 1]
    change = gate(before, after, GateLimits())
    paragraphs = (
        wrapped(_START, width),
        [Text(f"  {trace.id + ':':<14}{trace.steps[-1].answer.blocks[0].text}") for trace in (good, bad)],
        wrapped(_CHECK, width),
        _command(f"check {good.id}", check_lines([(check(good), good.steps)], width)),
        _command(f"check {bad.id}", check_lines([(health, bad.steps)], width)),
        wrapped(_TOKENS.format(step=lost_at), width),
        _command(f"tokens {bad.id}", tokens_lines([(bad, bad.steps)], width, colour)),
        wrapped(_DIFF, width),
        _command(f"diff {good.id}@{lost_at} {bad.id}@{lost_at}", gate_lines(change, width, colour)),
    )
    yield from spaced(paragraphs)
    yield from spaced(_why_paragraphs(before, after, model_url, width))
    yield from wrapped(_HINT, width)


def _why_paragraphs(good: Step, bad: Step, model_url: str, width: int) -> list[Iterable[Text]]:
    """Ask the scripted model which difference between two steps makes it overspend, and show the answer."""
    if not model_url:
        return [wrapped(_NO_SERVER, width)]
    inquiry = Inquiry(Original(bad), Behaviour.from_flags(None, _OVERSPENDS), good)
    sender = Sender(inquiry.original, model_url, key="")
    arguments = f"why {inquiry.original.ref} --calls {_OVERSPENDS} --against {good.trace.id}@{good.number}"
    return [wrapped(_WHY, width), _command(arguments, why_lines(inquiry.run(sender), sender, width))]


def _command(arguments: str, output: Iterable[Text]) -> list[Text]:
    """A command as it would be typed, and its output."""
    return [Text(f"$ ctxtrace {arguments}", "bold"), *output]
