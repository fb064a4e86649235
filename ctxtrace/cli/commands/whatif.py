"""`whatif`."""

from typing import Annotated, Any

import typer

from ctxtrace.cli.arguments import Format, Ref, TextOrJson, chosen_by
from ctxtrace.cli.output import Output, end_gate
from ctxtrace.errors import CtxtraceError


def _limit(metavar: str, least: int, help: str) -> Any:
    return typer.Option(metavar=metavar, min=least, help=help)


def whatif(
    ref: Ref = None,
    keep_turns: Annotated[
        int | None,
        _limit("N", 1, "Send only the last N turns. A turn is a reply, its request and its results."),
    ] = None,
    keep_results: Annotated[int | None, _limit("N", 0, "Clear all tool results but the last N.")] = None,
    cap_results: Annotated[int | None, _limit("TOKENS", 1, "Cut each tool result to this length.")] = None,
    top_k: Annotated[int | None, _limit("K", 0, "Keep the best K passages of each list.")] = None,
    format: TextOrJson = Format.TEXT,
) -> None:
    """Replay a run under another context policy.

    No model is called: its replies are held fixed. With @N, as far as step N. Exit status 1 if the policy
    would bring a new error or warning.
    """
    from ctxtrace.report.whatif import whatif_lines
    from ctxtrace.report.whatif.as_json import whatif_json
    from ctxtrace.traces.load import gaps_in
    from ctxtrace.workflows.whatif import try_policy
    from ctxtrace.workflows.whatif.policy import TrimPolicy

    if (policy := TrimPolicy(keep_turns, keep_results, cap_results, top_k)) == TrimPolicy():
        raise CtxtraceError("give a policy to try: --keep-turns, --keep-results, --cap-results or --top-k.")
    runs = [trace.steps[: steps[-1].number] for trace, steps in chosen_by(ref)]
    trials, out = try_policy(runs, policy), Output()
    if format is Format.JSON:
        out.report(**whatif_json(trials, policy))
    else:
        out.lines(whatif_lines(trials, policy, out.width, out.colour))
    end_gate(any(trial.new for trial in trials), gaps_in(steps[0].trace for steps in runs))
