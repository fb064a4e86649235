"""`ctxtrace whatif`: simulates a run under another policy for trimming its context."""

import click

from ctxtrace.cli.arguments import (
    Command,
    note_newest_only,
    number,
    optional_ref,
    plugins,
    steps_up_to,
    text_or_json,
)
from ctxtrace.cli.output import Output, exit_gate
from ctxtrace.errors import CtxtraceError


@click.command(cls=Command)
@optional_ref
@number(
    "--keep-turns",
    "N",
    "Send only the last N turns. A turn is a reply, its request and its results.",
    least=1,
)
@number("--keep-results", "N", "Clear all tool results but the last N.", least=0)
@number("--cap-results", "TOKENS", "Cut each tool result to this length.", least=1)
@number("--top-k", "K", "Keep the best K passages of each list.", least=0)
@text_or_json
@plugins
def command(
    ref: str | None,
    keep_turns: int | None,
    keep_results: int | None,
    cap_results: int | None,
    top_k: int | None,
    format: str,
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
    if format == "json":
        out.report(**whatif_json(trials, policy))
    else:
        out.lines(whatif_lines(trials, policy, out.width, out.colour))
    if ref is None:
        note_newest_only()
    exit_gate(any(trial.new for trial in trials), gaps_in(steps[0].trace for steps in runs))
