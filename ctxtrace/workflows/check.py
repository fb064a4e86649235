"""`check` on many runs: a few at a time and on several cores, unless a rule must see them all together."""

import logging
from collections.abc import Sequence
from functools import partial

from ctxtrace import settings
from ctxtrace.caching import cache_scope
from ctxtrace.checks import RULES, Health, check_together
from ctxtrace.checks.config import config_of
from ctxtrace.checks.digest import Digest, digest_of
from ctxtrace.checks.own import plugins
from ctxtrace.checks.rules.residue.owners import names_owner_or_task
from ctxtrace.model import Run, Step
from ctxtrace.traces.build import build_trace
from ctxtrace.traces.load import step_at
from ctxtrace.traces.many.pool import Workers, workers_for

Chosen = Sequence[tuple[Run, int | None]]
"""Runs to check, each with the number of the one step to report on, or None for all."""
Names = Sequence[str] | None
"""The rules that `--select` or `--ignore` names."""

_RUNS_PER_JOB = 25
_CALL_WEIGHT = 3 << 10
"""The work of checking one call, as a number of bytes of text."""


@cache_scope()  # what the runs share is masked and cut once
def healths_of(chosen: Chosen, select: Names, ignore: Names) -> list[tuple[Health, Sequence[Step]]]:
    """Checks the runs together in this process. Gives each one's health, with the steps to report on."""
    traces = [build_trace(run) for run, _ in chosen]
    steps = [
        trace.steps if number is None else [step_at(trace, number)]
        for trace, (_, number) in zip(traces, chosen, strict=True)
    ]
    config = config_of(settings.current(), RULES, select, ignore)
    return list(zip(check_together(traces, config), steps, strict=True))


def digests_of(chosen: Chosen, select: Names, ignore: Names) -> list[Digest]:
    """The digest of each run, in order. It is the same however the work is divided."""
    if _must_stay_together(chosen, select, ignore):
        return _digests(select, ignore, chosen)
    jobs = [chosen[start : start + _RUNS_PER_JOB] for start in range(0, len(chosen), _RUNS_PER_JOB)]
    weights = [_CALL_WEIGHT * sum(len(run.calls) for run, _ in job) for job in jobs]
    digests: list[Digest] = []
    log = logging.getLogger("ctxtrace")
    with Workers(min(len(jobs), workers_for(sum(weights)))) as pool:
        for done, warnings in pool.map(partial(_digests, select, ignore), zip(jobs, weights, strict=True)):
            digests += done
            for message in warnings:
                log.warning("%s", message)
            log.info("checking: %s of %s", f"{len(digests):,}", f"{len(chosen):,}")
    return digests


def _must_stay_together(chosen: Chosen, select: Names, ignore: Names) -> bool:
    """Whether a rule may compare one run with another: `residue`, or a Python rule that keeps state."""
    config = config_of(settings.current(), RULES, select, ignore)  # which also imports the plugins
    seeks_leaks = "residue" not in config.off and any(names_owner_or_task(run) for run, _ in chosen)
    return seeks_leaks or bool(plugins.loaded())


def _digests(select: Names, ignore: Names, chosen: Chosen) -> list[Digest]:
    return [digest_of(health, steps) for health, steps in healths_of(chosen, select, ignore)]
