"""Builds a `Trace` from a `Run`: sections, lanes, declarations and token totals."""

from ctxtrace.model import Run, Step, Trace
from ctxtrace.providers.read import model_of
from ctxtrace.sections.reader import ContextReader
from ctxtrace.traces.declarations import add_declarations
from ctxtrace.traces.lanes import name_lanes, split_into_lanes
from ctxtrace.traces.privacy import masked_run
from ctxtrace.traces.summaries import with_summaries_marked
from ctxtrace.traces.token_totals import add_totals


def build_trace(run: Run) -> Trace:
    """Builds a run's trace, masked under the current settings. Every command reads a run through here."""
    trace, lanes = _sectioned(run)
    for step in trace.steps:
        if step.previous and step.parameters.inherits_setup:  # a conversation may hold its model too
            step.model = step.model or step.previous.model
    add_declarations(lanes)
    add_totals(lanes)
    name_lanes(lanes)
    return trace


def uncounted_trace(run: Run) -> Trace:
    """A run's masked trace without tokens, declarations or lanes' names, for a job that needs only text."""
    return _sectioned(run)[0]


def _sectioned(run: Run) -> tuple[Trace, list[list[Step]]]:
    """The masked trace with each step's blocks, and its steps by lane."""
    run = masked_run(run)
    reader = ContextReader(run)
    trace = Trace(run.id, [], run, [])
    for number, call in enumerate(run.calls, 1):
        context = reader.read(call)
        blocks, summarised = reader.edits.apply(call, context)
        step = Step(number, trace, call, blocks, context.reply, context.parameters)
        step.model, step.summarised = model_of(call), summarised
        trace.steps.append(step)
    trace.unfound_tags = reader.tags.unfound
    lanes = split_into_lanes(trace.steps)
    if marked := with_summaries_marked(run, lanes):
        return _sectioned(marked)
    return trace, lanes
