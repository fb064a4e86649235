"""Amends a run with what is known only once its log has been read."""

from dataclasses import replace

from ctxtrace.model import Lack, Run


def add_lacks(run: Run, *lacks: Lack | str) -> None:
    """Note more that the model was shown and the log does not hold."""
    run.origin = replace(run.origin, lacks=tuple(dict.fromkeys((*run.origin.lacks, *lacks))))


def merge_lanes(run: Run) -> None:
    """If several agents made the run's calls, put those in order of time and name the main agent.

    Without a name, one of its steps could be taken to continue a subagent's.
    """
    if len({call.options.agent for call in run.calls}) > 1:
        run.calls.sort(key=lambda call: call.time)
        for call in run.calls:
            call.options.agent = call.options.agent or "main"
