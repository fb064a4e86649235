"""The rule `near-limit`: the context nearly fills the model's window, or does not fit it."""

from collections.abc import Sequence

from ctxtrace.analysis.metrics.window import WARN_AT, Window, steps_left, window_for
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.model import TEXTLESS, Step, Trace
from ctxtrace.providers.refusals import is_too_long

FULL = Threshold("share", WARN_AT, "The share of the window from which it warns.")

_MOST_SOURCES = 3
"""The most sources that the evidence names."""
_SMALLEST_SHARE = 0.01
"""The smallest share of the context for which the evidence names a source."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    """Compares each step's tokens with its window, and looks for a refusal in its error."""
    for lane in lanes_of(traces):
        for step, following in zip(lane, [*lane[1:], None], strict=True):
            window = window_for(step)
            output = 0 if window and window.input_only else step.parameters.max_output
            if window and step.total + output > window.tokens and not _was_accepted(step, following):
                asked = f" plus {output:,} asked for the reply" if output else ""
                message = (
                    f"The input of {step.total:,} tokens{asked} does not fit the {_assumed(window)}window"
                )
                _report(step, Severity.ERROR, f"{message} of {window.tokens:,}.", notes)
            elif is_too_long(step.reply):
                message = f"The provider refused the input of about {step.total:,} tokens as too long."
                _report(step, Severity.ERROR, message, notes)
            elif not window:
                notes.unknown(step, f"the window of {step.model or 'the model'} is not known; pass window=")
            elif step.total >= notes.limit(FULL) * window.tokens:
                _report_nearly_full(step, window, notes)
            elif step.reply.usage or not (step.withheld or step.trace.run.origin.lacks):
                notes.passed(step)
            else:
                notes.unknown(step, "part of the context is not in the trace, and no usage was reported")


def _report_nearly_full(step: Step, window: Window, notes: RuleResults) -> None:
    """A warning, or info if the window is known only because the run made room for itself."""
    size = f"{_assumed(window)}{window.tokens:,}-token window"
    message = f"The context fills {step.total / window.tokens:.0%} of the {size}."
    if (left := steps_left(step, window.tokens)) is not None:
        message += f" Steps left at this pace: {left:,}."
    _report(step, Severity.INFO if window.compacted_at else Severity.WARNING, message, notes)


def _assumed(window: Window) -> str:
    return "assumed " if window.alternative else ""


def _report(step: Step, severity: Severity, message: str, notes: RuleResults) -> None:
    """Reports a step with the shares of its largest sources. The largest with text is the one to trim."""
    largest = sorted(step.sources, key=lambda source: -step.sources[source])[:_MOST_SOURCES]
    share_of = {source: step.sources[source] / step.total for source in largest}
    shares = ", ".join(f"{name} {share:.0%}" for name, share in share_of.items() if share >= _SMALLEST_SHARE)
    source = next((source for source in largest if source not in TEXTLESS), None)
    notes.found(
        step,
        "full",
        severity,
        [About("too long" if severity is Severity.ERROR else "nearly full")],
        section=source or "",
        message=message,
        evidence=f"{shares}. {excerpt(step.reply.error)}" if step.reply.error else shares,
        hint=f"Trim or summarise before the window fills, starting with {source or 'the history'}.",
    )


def _was_accepted(step: Step, following: Step | None) -> bool:
    """Whether the provider accepted the call. With no outcome recorded, a reply in the next step shows it."""
    if step.call.outcome:
        return not step.reply.error or bool(step.reply.blocks)  # a stream may break after it began
    return following is not None and any(block.role == "assistant" for block in following.entered)


RULE = Rule(
    "near-limit",
    "Is there room left in the window?",
    f"""\
A warning from {WARN_AT:.0%} of the window, with the steps left at the present growth. An error when the input
and the requested output together exceed the window and nothing shows that the provider accepted the call,
or when the provider refused it as too long. The window is `window=`, else the log's own figure, else the
model's; without one the verdict is `unknown`. If the window is assumed only because the run compacted itself,
being near it is info.

Past the window a call is refused, or a framework drops the oldest messages without a word.

Without the provider's usage the count is an estimate. If your deployment has a larger window than the model's
usual one, pass `window=`.""",
    _judge,
    Severity.ERROR,
    [FULL],
    needs_text=False,
)
