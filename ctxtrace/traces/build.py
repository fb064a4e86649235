"""Builds a `Trace` from a `Run`: sections, lanes, declarations and token totals."""

from ctxtrace.model import Run, Step, Trace
from ctxtrace.providers.read import model_of
from ctxtrace.sections.reader import ContextReader
from ctxtrace.traces.declarations import add_declarations
from ctxtrace.traces.lanes import name_lanes, split_into_lanes
from ctxtrace.traces.privacy import masked_run
from ctxtrace.traces.token_totals import add_totals


def build_trace(run: Run) -> Trace:
    """Builds a run's trace, masked under the current settings. Every command reads a run through here."""
    run = masked_run(run)
    reader = ContextReader(run)
    trace = Trace(run.id, [], run, [])
    for number, call in enumerate(run.calls, 1):
        blocks, reply, parameters = reader.read(call)
        trace.steps.append(Step(number, trace, call, blocks, reply, parameters, model=model_of(call)))
    trace.unfound_tags = reader.tags.unfound
    lanes = split_into_lanes(trace.steps)
    add_declarations(lanes)
    add_totals(lanes)
    name_lanes(lanes)
    return trace
