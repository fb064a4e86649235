"""The report of `show`: one step's context, section by section, and its reply."""

from collections.abc import Iterator

from rich.text import Text

from ctxtrace.model import Block, Json, Source, Step
from ctxtrace.names import source_named
from ctxtrace.pieces.privacy.no_content import STUB
from ctxtrace.pieces.rebuild import values_of
from ctxtrace.report.curve import WindowMap
from ctxtrace.report.events import origin_lines, step_event_lines
from ctxtrace.report.style import SOURCE_LOOKS, counted, dotted, fit, step_reference, visible, wrapped
from ctxtrace.report.tokens import step_json, total_of
from ctxtrace.report.tokens.overlap import overlap_notes

SHORT_FINGERPRINT = 12
"""How many characters of a fingerprint are shown."""
_LONG_DEFINITION = 600
"""Characters. A longer tool definition is cut to one line."""
_LONG_ID = 48
"""Cells. A longer call id is cut, since a gateway may pack a signature into one."""


def context_json(step: Step) -> dict[str, Json]:
    """A step's figures and sections, and the tags that its trace never matched, as JSON."""
    sections = [
        {"source": section.source, "name": section.name, "tokens": section.tokens, "text": section.text}
        | ({"call_id": section.block.call_id} if section.block.call_id else {})
        for section in step.sections
    ]
    unfound = [{"source": tag.source, "name": tag.name, "text": tag.text} for tag in step.trace.unfound_tags]
    return {"id": step.trace.id, **step_json(step), "sections": sections, "tags_not_found": unfound}


def context_lines(step: Step, width: int, colour: bool) -> Iterator[Text]:
    """A step's summary, sections and reply. Their text is not wrapped, so it can be searched and copied."""
    reference = step_reference(step.trace.id, step.number)
    yield Text.assemble((reference, "bold"), (f"  {step_facts(step)}", "dim"))
    yield from (*origin_lines(step.trace, width), *step_event_lines(step, width))
    for name in ("task", "goal"):
        if declared := getattr(step.declared, name):
            yield Text.assemble((f"{name}: ", "dim"), fit(declared, width - 6))
    for constraint in step.declared.constraints or ():
        yield Text.assemble(("constraint: ", "dim"), fit(constraint, width - 12))
    shares = (f"{source} {tokens:,}" for source, tokens in step.sources.items())
    yield from wrapped(dotted(*shares), width)
    if empty := _empty_parts(step):
        yield from wrapped(f"Empty parts: {visible(', '.join(empty))}", width)
    if colour:
        sources = step.block_sources()
        yield WindowMap(sources, step.block_tokens(sources)).line(width, colour)
    notes = overlap_notes(step)
    for section in step.sections:
        size = counted(section.tokens, "token")
        yield from (Text(), section_heading(section.source, title_with_id(section.block), size, width))
        yield from note_lines(notes.get(section.block.key, ""), width)
        if section.source is Source.TOOLS and len(section.text) > _LONG_DEFINITION:
            yield Text.assemble(fit(section.text, width - 20), (" --raw has the rest", "dim"))
        else:
            yield from _text_lines(section.text)
    for block in step.answer.blocks:
        yield Text()
        yield section_heading(Source.OVERHEAD, title_with_id(block), "not input", width, "reply")
        yield from _text_lines(block.text)
    if step.answer.partial:
        yield Text()
        yield Text("The reply is partial: its stream ended before the model had finished.", "yellow")
    if step.answer.error:
        yield from (Text(), Text(f"The call failed: {fit(step.answer.error, 2000)}", "red"))
    if step.trace.unfound_tags:
        yield from (Text(), Text("Tagged, but never found in a context of this trace:", "yellow"))
        for tag in step.trace.unfound_tags:
            yield Text(f"  {fit(f'{tag.source} {tag.name}'.strip() + f': {tag.text}', width - 2)}")


def step_facts(step: Step) -> str:
    """One line of facts on a step, such as "gpt-4o · 1,200 tokens · 3fa9c1d20b7e · 850 ms"."""
    lane = f"lane {fit(step.lane, 24)}" if step.lane != "main" else ""
    facts = lane, fit(step.model or "", 40), f"{total_of(step)} tokens", step.fingerprint[:SHORT_FINGERPRINT]
    return visible(dotted(*facts, _latency(step), "partial" if step.answer.partial else ""))


def section_heading(source: Source, name: str, note: str, width: int, label: str = "") -> Text:
    """The line above a section: "── source name ───── note". A `label` replaces the source's name."""
    label, shade = label or source.value, SOURCE_LOOKS[source][0]
    title = "" if name == label else fit(name, width - len(label) - len(note) - 10) + " "
    line = Text.assemble(("── ", shade), (f"{label} ", f"bold {shade}"), (title, "bold"))
    return line.append("─" * (width - line.cell_len - len(note) - 1), shade).append(f" {note}", "dim")


def shown_id(block: Block) -> str:
    """The id that pairs a call with its result, to be shown. Empty if it has none, or that was not stored."""
    return "" if STUB.match(block.call_id) else fit(block.call_id, _LONG_ID)


def title_with_id(block: Block) -> str:
    """A section's name, and its call id if it has one: "search · call_1"."""
    return dotted(block.name, shown_id(block))


def blank_note(text: str) -> str:
    """What stands for a text in which there is nothing to see. Empty for any other text."""
    if not text:
        return "(empty)"
    return f"(only white space: {fit(ascii(text), 40)})" if text.isspace() else ""


def note_lines(note: str, width: int) -> list[Text]:
    """The line for a note under a section's heading. Nothing if the note is empty."""
    return [Text(fit(f"↳ {note}", width), "italic cyan")] if note else []


def _empty_parts(step: Step) -> list[str]:
    """The named parts that hold nothing, such as `"docs": []`, and so have no section."""
    call = step.call
    if call.shape != "parts":
        return []
    values = call.frame | values_of(call.fields, call.pieces)
    return [name for name, value in values.items() if source_named(name) and value in (None, "", [])]


def _latency(step: Step) -> str:
    """How long the call took, such as "850 ms" or "2.4 s". Empty if that was not recorded."""
    if not step.call.outcome or (ms := step.call.outcome.ms) is None:
        return ""
    return f"{ms:.0f} ms" if ms < 999.5 else f"{ms / 1000:,.1f} s"


def _text_lines(text: str) -> Iterator[Text]:
    """A text's own lines, made `visible` and not wrapped."""
    if blank := blank_note(text):
        return iter([Text(blank, "dim")])
    return map(Text, visible(text).strip("\n").split("\n"))
