"""Counts the values that a diff ignored, so that a reader knows what "no differences" leaves out."""

from collections import defaultdict
from collections.abc import Sequence

from ctxtrace.analysis.diff.changes import Change
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.pairing import StepPair
from ctxtrace.analysis.diff.source_filter import Only, is_compared
from ctxtrace.model import Block, Step


def count_looked_past(pairs: Sequence[StepPair], changes: Sequence[Change], keys: Keys, only: Only) -> int:
    """The number of distinct hidden values in the second side's blocks that their partners do not have."""
    if keys.exact:
        return 0
    paired = [(before, after) for before, after in pairs if before and after]
    old = _compared_blocks([before for before, _ in paired], only)
    new = _compared_blocks([after for _, after in paired], only)
    # A block's partner has the same key, or is the other half of an edit.
    halves = ((change.before, change.after) for change in changes)
    edited = {keys[before.block]: keys[after.block] for before, after in halves if before and after}
    differing = [block for key, block in new.items() if key not in old]
    wanted = set(keys.of(differing))
    old_values: dict[int, set[str]] = defaultdict(set)
    for block in old.values():
        for key in {keys[block], edited.get(keys[block], keys[block])} & wanted:
            old_values[key].update(keys.volatile_for(block).hidden(block.text))
    values: set[str] = set()
    for block in differing:
        if old_values[keys[block]]:
            values |= set(keys.volatile_for(block).hidden(block.text)) - old_values[keys[block]]
    return len(values)


def _compared_blocks(steps: Sequence[Step], only: Only) -> dict[int, Block]:
    """The compared blocks of these steps, by their exact keys."""
    given = set(steps)
    unread = (step.entered if step.previous in given else step.blocks for step in steps)
    return {block.key: block for blocks in unread for block in blocks if is_compared(block, only)}
