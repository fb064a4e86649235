"""The rule `near-limit`: the context nearly fills the model's window, does not fit it, or was cut to fit."""

from collections.abc import Sequence

from ctxtrace.analysis.metrics.cuts import cuts_in
from ctxtrace.analysis.metrics.room import known_keeper, reliefs_in
from ctxtrace.analysis.metrics.window import WARN_AT, Window, steps_left, why_no_window, window_for
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.model import TEXTLESS, Step, Trace
from ctxtrace.providers.refusals import is_too_long
from ctxtrace.traces.shortfall import CUT_BELOW, FEWEST_CUT

FULL = Threshold("share", WARN_AT, "The share of the window from which it warns.")

_MOST_SOURCES = 3
"""The most sources that the evidence names."""
_SMALLEST_SHARE = 0.01
"""The smallest share of the context for which the evidence names a source."""
_ESTIMATE_ERROR = 0.05
"""The share by which an estimate must pass the window for the excess to be certain."""
_HEADROOM = 0.05
"""How far, as a share of the window, a context may pass the size at which the run made room before."""
_STEADY_TRIMS = 3
"""How many trims that leave a context nearly full show that it is held there on purpose."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    """Compares each step's tokens with its window, and looks for a refusal in its error."""
    for lane in lanes_of(traces):
        nearly_full: dict[Step, Window] = {}
        cuts = cuts_in(lane)
        counts_output = True  # until the provider accepts a request whose output could not have fitted
        for step, following in zip(lane, [*lane[1:], None], strict=True):
            window = window_for(step)
            output = step.parameters.max_output if window and counts_output and not window.input_only else 0
            is_over = window is not None and step.total + output > window.tokens
            if is_over and _was_accepted(step, following):
                is_over = counts_output = False
            if step in cuts:
                _report_cut(step, cuts[step], notes)
            elif window and is_over and (is_too_long(step.answer) or not known_keeper(step)):
                _report_over(step, window, output, notes)
            elif is_too_long(step.answer):
                message = f"The provider refused the input of about {step.total:,} tokens as too long."
                _report(step, Severity.ERROR, message, notes)
            elif not window:
                notes.unknown(step, why_no_window(step))
            elif step.total >= notes.limit(FULL) * window.tokens:
                nearly_full[step] = window
            elif step.answer.usage or not (step.withheld or step.trace.run.origin.lacks):
                notes.passed(step)
            else:
                notes.unknown(step, "part of the context is not in the trace, and no usage was reported")
        if nearly_full:
            _report_nearly_full(lane, nearly_full, notes)


def _report_cut(step: Step, sent: int, notes: RuleResults) -> None:
    """A warning for a prompt of which the server read only a part."""
    notes.found(
        step,
        "cut",
        Severity.WARNING,
        [About("cut by the server")],
        section=max(step.uncounted, key=step.uncounted.__getitem__),
        message=f"The server seems to have cut the prompt: it read {step.total:,} of about {sent:,} tokens.",
        evidence=f"About {sent - step.total:,} tokens were not counted, and the call gave no error.",
        hint="Raise the server's context length (Ollama's num_ctx), or trim the prompt yourself.",
    )


def _report_over(step: Step, window: Window, output: int, notes: RuleResults) -> None:
    """An error for a request that does not fit, or a warning if that rests on an estimate or a guess."""
    largest = max(window.tokens, window.alternative or 0)
    is_certain = is_too_long(step.answer) or (1 - _ESTIMATE_ERROR) * step.total + output > largest
    asked = f" plus {output:,} asked for the reply" if output else ""
    message = (
        f"The input of {step.total:,} tokens{asked} {'does' if is_certain else 'may'} not fit "
        f"the {_assumed(window)}window of {window.tokens:,}."
    )
    _report(step, Severity.ERROR if is_certain else Severity.WARNING, message, notes)


def _report_nearly_full(lane: Sequence[Step], nearly_full: dict[Step, Window], notes: RuleResults) -> None:
    """Info for each of these steps at which something makes room, and a warning for the others."""
    reliefs = _room_made(lane, nearly_full)
    for step, window in nearly_full.items():
        size = f"{_assumed(window)}{window.tokens:,}-token window"
        message = f"The context fills {step.total / window.tokens:.0%} of the {size}."
        if relief := reliefs.get(step) or known_keeper(step):
            _report(step, Severity.INFO, f"{message} {relief}", notes)
        elif (left := steps_left(step, window.tokens)) is not None:
            _report(step, Severity.WARNING, f"{message} Steps left at this pace: {left:,}.", notes)
        else:
            _report(step, Severity.WARNING, message, notes)


def _room_made(lane: Sequence[Step], nearly_full: dict[Step, Window]) -> dict[Step, str]:
    """The nearly full steps that the run itself looks after, each with a sentence that says how.

    A compaction or a trim brought the context back under. For the steps that end a lane, it is enough that
    the run has made room at about their size before: once with that effect, or again and again.
    """
    reliefs = reliefs_in(lane)
    sentences: dict[Step, str] = {}
    waiting: list[Step] = []
    for step in lane:
        if step in nearly_full:
            waiting.append(step)
            continue
        if step in reliefs:
            sentences |= dict.fromkeys(waiting, f"{reliefs[step]} made room at step {step.number}.")
        waiting = []
    effective = [step for step in reliefs if step not in nearly_full]
    steady = list(reliefs)[:_STEADY_TRIMS] if len(reliefs) >= _STEADY_TRIMS else []
    usual = max((step.previous.total for step in effective + steady if step.previous), default=0)
    for step in waiting:
        if usual and step.total <= usual + _HEADROOM * nearly_full[step].tokens:
            sentences[step] = f"The run makes room for itself at about {usual:,} tokens."
    return sentences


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
        evidence=f"{shares}. {excerpt(step.answer.error)}" if step.answer.error else shares,
        hint="Make sure that what the task needs is kept when room is made."
        if severity is Severity.INFO
        else f"Trim or summarise before the window fills, starting with {source or 'the history'}.",
    )


def _was_accepted(step: Step, following: Step | None) -> bool:
    """Whether the provider accepted the call. With no outcome recorded, a reply in the next step shows it."""
    if step.call.outcome:
        return not step.answer.error or bool(step.answer.blocks)  # a stream may break after it began
    return following is not None and any(block.role == "assistant" for block in following.entered)


RULE = Rule(
    "near-limit",
    "Is there room left in the window?",
    f"""\
A warning from {WARN_AT:.0%} of the window, with the steps left at the present growth, where nothing makes
room. It is info where something does: a compaction or a trim brings the run back under or holds it level, the
request asks the server to compact, clear or truncate, or the run is a coding agent's that compacts by
itself. An error when the provider refused the call as too long, or when the input and the requested output
clearly exceed the window and nothing shows that the call was accepted. The window is `window=`, else the
log's own figure, else the model's; without one the verdict is `unknown`.

It is also a warning, with or without a window, when the server cut the prompt and gave no error. The
reported input, cache included, is then under {CUT_BELOW:.0%} of what was sent and {FEWEST_CUT} tokens
short, and is a power of two or stays level while the context grows. A gap that images, dropped reasoning or
clearing that the request asked for can explain does not count.

Past the window a call is refused, or a framework or a server drops the oldest messages without a word.

Without the provider's usage the count is an estimate, so an excess under {_ESTIMATE_ERROR:.0%} is only a
warning. So is one over an assumed window: if your deployment has a larger one than the model's usual, pass
`window=`. A run that ends just before its own first compaction is a false alarm.""",
    _judge,
    Severity.ERROR,
    [FULL],
    needs_text=False,
)
