"""`ctxtrace whatif`: simulates a run under another policy for trimming its context."""

from typing import Annotated, Any

import typer

from ctxtrace.cli.arguments import Format, Ref, TextOrJson, steps_up_to
from ctxtrace.cli.output import Output, exit_gate
from ctxtrace.errors import CtxtraceError


def _count(metavar: str, minimum: int, help: str) -> Any:
    """An option that takes a whole number of at least `minimum`."""
    return typer.Option(metavar=metavar, min=minimum, help=help)


def whatif(
    ref: Ref = None,
    keep_turns: Annotated[
        int | None,
        _count("N", 1, "Send only the last N turns. A turn is a reply, its request and its results."),
    ] = None,
    keep_results: Annotated[int | None, _count("N", 0, "Clear all tool results but the last N.")] = None,
    cap_results: Annotated[int | None, _count("TOKENS", 1, "Cut each tool result to this length.")] = None,
    top_k: Annotated[int | None, _count("K", 0, "Keep the best K passages of each list.")] = None,
    format: TextOrJson = Format.TEXT,
) -> None:
    """Replay a run under another context policy.

    No model is called: its replies are held fixed. With @N, as far as step N. Exit status 1 if the policy
    would bring a new error or warning.
    """
    from ctxtrace.report.whatif import whatif_json, whatif_lines
    from ctxtrace.traces.load import gaps_in
    from ctxtrace.workflows.whatif import try_policy
    from ctxtrace.workflows.whatif.policy import TrimPolicy

    if (policy := TrimPolicy(keep_turns, keep_results, cap_results, top_k)) == TrimPolicy():
        raise CtxtraceError("give a policy to try: --keep-turns, --keep-results, --cap-results or --top-k.")
    runs = steps_up_to(ref)
    trials, out = try_policy(runs, policy), Output()
    if format is Format.JSON:
        out.report(**whatif_json(trials, policy))
    else:
        out.lines(whatif_lines(trials, policy, out.width, out.colour))
    exit_gate(any(trial.new for trial in trials), gaps_in(steps[0].trace for steps in runs))
