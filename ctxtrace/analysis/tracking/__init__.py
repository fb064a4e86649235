"""Finds out, for each step of a lane, whether each goal and constraint is still in the context.

A *statement* is one goal or constraint. It is *kept* if some block says it, verbatim or reworded. Searching
every context for every statement would be slow, so the code walks the lane in order and remembers which block
keeps each statement. It searches the whole context again only when that block leaves. Each change of status
is logged, with its cause.

Start with `goals` or `constraints`. Create their classes for a lane, then call `advance` with every step.

- `goals`, `constraints`: decide which statements apply at a step, and give each a `Tracker`.
- `infer_constraints`: finds the constraints that nobody declared, and notices when they leave.
- `instructions`: which of the user's sentences stand, judged by their wording and by what happened next.
- `left_out`: whether one of those still stands, although a full summary left it out.
- `limits`: a limit on a choice that the user is still making, such as a budget.
- `user_words`: what the user typed, in a request or into a tool's result.
- `history`: a `Tracker` turns what its `Locator` finds into a status, and logs that in a `History`.
- `locate`: a `Locator` finds the block that best matches one statement. `ctxtrace.matcher` compares texts.
- `edits`: the text that a step added, removed or edited.
- `conversations`: the user's new requests, and where a new conversation starts.
- `in_hand`: which of those requests the model is still working on.
- `position`: how deep in the conversation a statement is buried.
"""
