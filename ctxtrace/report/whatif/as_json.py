"""`whatif --format json`."""

from collections.abc import Sequence

from ctxtrace.model import Json
from ctxtrace.report.whatif import HELD_FIXED
from ctxtrace.workflows.whatif import Trial
from ctxtrace.workflows.whatif.policy import TrimPolicy
from ctxtrace.workflows.whatif.simulate import Billed, sums_of


def whatif_json(trials: Sequence[Trial], policy: TrimPolicy) -> dict[str, Json]:
    return {"policy": policy._asdict(), "note": HELD_FIXED, "traces": list(map(_trial_json, trials))}


def _trial_json(trial: Trial) -> Json:
    before, after = trial.replay.before, trial.replay.after
    old, new = sums_of(before), sums_of(after)
    saved = {name: None if was is None else was - getattr(new, name) for name, was in old._asdict().items()}
    del saved["cached"]
    return {
        "id": before[0].step.trace.id,
        "before": _rounded(old._asdict()),
        "after": _rounded(new._asdict()),
        "saved": _rounded(saved),
        "new_findings": [finding.as_json() for finding in trial.new],
        "cured_findings": [finding.as_json() for finding in trial.cured],
        "unknown": trial.unknown,
        "steps": [
            {"step": was.step.number, "lane": was.step.lane, "before": _side(was), "after": _side(now)}
            for was, now in zip(before, after, strict=True)
        ],
    }


def _side(billed: Billed) -> Json:
    step, usage, bill = billed
    cost = round(bill.total, 9) if bill else None
    return {"total": step.total, "sources": step.sources, "cached": usage.cached, "cost": cost}


def _rounded(figures: dict[str, Json]) -> Json:
    return {name: figure and round(figure, 9) for name, figure in figures.items()}
