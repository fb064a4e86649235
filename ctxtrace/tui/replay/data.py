"""All that the replay needs to know of a whole trace, worked out once, off the UI thread."""

from functools import lru_cache

from rich.text import Text

from ctxtrace.analysis.metrics.reply_overlap import overlaps
from ctxtrace.analysis.metrics.subagents import branches_of
from ctxtrace.checks import check
from ctxtrace.checks.rule import VERDICT_OF, Severity
from ctxtrace.model import Trace
from ctxtrace.report.check import VERDICT_LOOKS
from ctxtrace.report.check.explain import rows_by_lane
from ctxtrace.report.events import event_marks
from ctxtrace.tui.widgets.document import layout_of


class ReplayData:
    def __init__(self, trace: Trace) -> None:
        self.trace, self.lanes, self.health = trace, trace.lanes, check(trace)
        self.alarms = {
            trace.steps[finding.step - 1]: Text(*VERDICT_LOOKS[VERDICT_OF[finding.severity]])
            for finding in reversed(self.health.findings)
            if finding.severity is not Severity.INFO
        }
        self.events = event_marks(trace.steps)
        self.branches = branches_of(trace)
        self.overlaps = overlaps(trace)
        self.layout_of = lru_cache(maxsize=16)(layout_of)
        self.followed = {
            lane: (numbers, rows) for lane, numbers, rows in rows_by_lane(self.health, trace.steps)
        }
