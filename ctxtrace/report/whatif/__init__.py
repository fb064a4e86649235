"""`whatif`: a run as it was recorded, beside the same run under another policy."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxtrace.model import Source, Step
from ctxtrace.report.check import finding_lines, tally
from ctxtrace.report.curve import Curve, swatch
from ctxtrace.report.events import origin_lines
from ctxtrace.report.style import counted, fit, hanging, step_span, table, wrap
from ctxtrace.report.tokens.cost import dollars
from ctxtrace.workflows.whatif import Trial
from ctxtrace.workflows.whatif.policy import TrimPolicy
from ctxtrace.workflows.whatif.simulate import Billed, Simulation, Sums, sums_of

HELD_FIXED = (
    "The model's replies are held fixed: no model was called, and one that was shown these contexts might "
    "have acted differently. Figures under the policy are estimates."
)
MOST_FINDINGS = 6
MOST_LANES = 8
MOST_DRAWN = 4
"""Traces. Of more, the curves are left out."""
_MUCH_UNSEEN = 0.1
_CURVE_HEIGHT = 6
_EFFECTS = {
    "keep_turns": ("drops older turns", "no context has more turns"),
    "keep_results": ("clears older results", "no context has more results"),
    "cap_results": ("cuts longer results", "no result is longer"),
    "top_k": ("drops further passages", "no list has more passages"),
}


def whatif_lines(trials: Sequence[Trial], policy: TrimPolicy, width: int, colour: bool) -> Iterator[Text]:
    for trial in trials:
        for paragraph in _paragraphs(trial, policy, width, colour, len(trials) <= MOST_DRAWN):
            if lines := list(paragraph):
                yield from (*lines, Text())
    before = sums_of([billed for trial in trials for billed in trial.replay.before])
    after = sums_of([billed for trial in trials for billed in trial.replay.after])
    if any(trial.replay.first_applied for trial in trials):
        head = f"Over {counted(len(trials), 'trace')} it" if len(trials) > 1 else "The policy"
        yield from (Text(line, "bold") for line in wrap(f"{head} {_outcome(before, after)}.", width))
        new = [found for trial in trials for found in trial.new]
        yield Text.assemble("It brings ", tally(new) if new else ("no new error or warning", "green"), ".")
    else:
        yield Text("The policy changes nothing.", "bold")
    yield from (Text(line, "dim") for line in wrap(HELD_FIXED, width))


def _outcome(old: Sums, new: Sums) -> str:
    saved = old.tokens - new.tokens
    said = f"{'adds' if saved < 0 else 'saves'} {counted(abs(saved), 'token')}"
    if old.cost is None or new.cost is None:
        return said
    if (dearer := new.cost > old.cost) != (saved < 0):
        return f"{said}, but {'adds' if dearer else 'saves'} {dollars(abs(old.cost - new.cost))}"
    return f"{said} and {dollars(abs(old.cost - new.cost))}"


def _paragraphs(
    trial: Trial, policy: TrimPolicy, width: int, colour: bool, drawn: bool
) -> Iterator[Iterator[Text]]:
    replay = trial.replay
    yield _heading(replay, policy, width)
    if replay.first_applied:
        lanes: dict[str, tuple[list[Billed], list[Billed]]] = {}
        for was, now in zip(replay.before, replay.after, strict=True):
            for side, billed in zip(lanes.setdefault(was.step.lane, ([], [])), (was, now), strict=True):
                side.append(billed)
        by_saving = sorted(lanes.values(), key=lambda own: sums_of(own[1]).tokens - sums_of(own[0]).tokens)
        before, after = ([billed.step for billed in side] for side in by_saving[0])
        if drawn and len(before) > 1:
            lane = f", lane {fit(before[0].lane, 20)}" * (len(lanes) > 1)
            yield _curves(before, after, lane, width, colour)
        yield _figures(replay, width)
        yield _by_lane(by_saving)
        yield from _findings(trial, width)


def _heading(replay: Simulation, policy: TrimPolicy, width: int) -> Iterator[Text]:
    trace = replay.before[0].step.trace
    title = Text(fit(trace.id, width // 2), "bold")
    models = ", ".join(dict.fromkeys(billed.step.model for billed in replay.before if billed.step.model))
    about = " · ".join(filter(None, (counted(len(replay.before), "step"), models)))
    yield Text.assemble(title, (f"  {fit(about, width - title.cell_len - 2)}", "dim"))
    yield from origin_lines(trace, width)
    flags = {name: f"--{name.replace('_', '-')} {n}" for name, n in policy._asdict().items() if n is not None}
    for name, flag in flags.items():
        (effect, idle), first = _EFFECTS[name], replay.first_applied.get(name)
        said = f"{effect} from step {first}" if first else f"changes nothing: {idle}"
        yield from hanging(Text(flag.ljust(max(map(len, flags.values())) + 2)), said, width, "dim")


def _curves(before: list[Step], after: list[Step], lane: str, width: int, colour: bool) -> Iterator[Text]:
    top = max(step.total for step in (*before, *after))
    for title, steps in (("Recorded", before), ("Under the policy", after)):
        curve = Curve(steps, width)
        limit = top * all(step.total < top for step in steps)  # it holds the lower curve to the same scale
        yield Text.assemble((title, "bold"), (lane + "  ┄ marks the other peak" * bool(limit), "dim"))
        yield from curve.bars(_CURVE_HEIGHT, colour, limit)
        yield from curve.axis({})
    line = Text()
    for source in (own for own in Source if any(own in step.sources for step in (*before, *after))):
        if line.cell_len + (key := swatch(source, colour)).cell_len > width:
            yield line
            line = Text()
        line.append(key).append("  ")
    yield line


def _figures(replay: Simulation, width: int) -> Iterator[Text]:
    old, new = sums_of(replay.before), sums_of(replay.after)
    counts = [("input tokens", old.tokens, new.tokens), ("peak", old.peak, new.peak)]
    is_cached = bool(old.cached or new.cached)
    counts += [("not from cache", old.tokens - old.cached, new.tokens - new.cached)] * is_cached
    rows = [
        [name, f"{was:,}", f"{now:,}", *_change(was, now, f"{abs(now - was):,}")] for name, was, now in counts
    ]
    costs = [
        ("cost", old.cost, new.cost),
        ("if never cached", old.cost_without_cache, new.cost_without_cache),
    ]
    for name, paid, due in costs[: 1 + is_cached]:
        if paid is not None and due is not None:
            rows.append([name, dollars(paid), dollars(due), *_change(paid, due, dollars(abs(due - paid)))])
    yield from table(("", "recorded", "policy", "change", ""), rows, right=range(1, 5))
    notes = []
    if is_cached and not any(billed.step.reply.usage for billed in replay.before):
        notes.append("No usage was recorded, so both sides assume a prompt cache.")
    unseen = sum(billed.step.sources.get(Source.UNSEEN, 0) for billed in replay.after)
    if unseen > _MUCH_UNSEEN * new.tokens:
        notes.append(f"{unseen / new.tokens:.0%} of what is left is unseen: the trace lacks it, so it stays.")
    if unpriced := [billed.step for billed in replay.before if not billed.bill]:
        models = ", ".join(dict.fromkeys(step.model or "no model named" for step in unpriced))
        notes.append(f"No price for {counted(len(unpriced), 'step')} ({fit(models, 40)}).")
    yield from (Text(line, "dim") for note in notes for line in wrap(note, width))


def _change(was: float, now: float, amount: str) -> list[Text | str]:
    if was == now:
        return ["none", ""]
    sign, style = ("+", "yellow") if now > was else ("-", "green")
    return [Text(sign + amount, style), Text(f"{(now - was) / was:+.0%}" if was else "", style)]


def _by_lane(lanes: Sequence[tuple[list[Billed], list[Billed]]]) -> Iterator[Text]:
    if len(lanes) == 1:
        return
    rows: list[list[Text | str]] = []
    for before, after in lanes[:MOST_LANES]:
        was, now = sums_of(before).tokens, sums_of(after).tokens
        figures = f"{len(before):,}", f"{was:,}", f"{now:,}", *_change(was, now, f"{abs(now - was):,}")
        rows.append([fit(before[0].step.lane, 20), *figures])
    yield from table(("lane", "steps", "recorded", "policy", "change", ""), rows, right=range(1, 6))
    if len(lanes) > MOST_LANES:
        yield Text(f"and {counted(len(lanes) - MOST_LANES, 'more lane')}. --format json has all.", "dim")


def _findings(trial: Trial, width: int) -> Iterator[Iterator[Text]]:
    for at, finding in enumerate(trial.new[:MOST_FINDINGS]):
        yield iter([*[Text("New under the policy", "bold")] * (not at), *finding_lines(finding, width)])
    yield _more(len(trial.new), "new")
    yield _cured(trial, width)
    yield (
        line
        for rule, why in trial.unknown.items()
        for line in hanging(Text("? ", "dim"), f"{rule} cannot tell. {why}", width, "dim")
    )


def _cured(trial: Trial, width: int) -> Iterator[Text]:
    yield from [Text("Cured by the policy", "bold")] * bool(trial.cured)
    for found in trial.cured[:MOST_FINDINGS]:
        said = f"{found.rule}, {step_span(found.step, found.last_step)}: {found.message}"
        yield from hanging(Text("✓ ", "green"), said, width)
    yield from _more(len(trial.cured), "cured")


def _more(count: int, kind: str) -> Iterator[Text]:
    if count > MOST_FINDINGS:
        yield Text(
            f"and {counted(count - MOST_FINDINGS, f'more {kind} finding')}. --format json has all.", "dim"
        )
