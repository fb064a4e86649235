"""Which of the application's declarations are in force at each step."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ctxtrace.model import Call, Options, Run, Step
from ctxtrace.names import plain_name
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.providers.read import model_of
from ctxtrace.sections.named_parts import CONSTRAINT_PARTS, GOAL_PARTS
from ctxtrace.values.text import text_of


def main_model(run: Run) -> str | None:
    """The one that most calls went to."""
    models = Counter(filter(None, (call.declared("model") or model_of(call) for call in run.calls)))
    return max(models, key=models.__getitem__, default=None)


def add_declarations(lanes: Sequence[Sequence[Step]]) -> None:
    owners = _owners(lanes)
    for at, lane in enumerate(lanes):
        declared = Options()
        for step in lane:
            wrappers = [options for id, options in step.call.wrappers.items() if owners[id] == at]
            given = {
                name: value
                for options in (*wrappers, _declared_by_parts(step.call), step.call.options)
                for name in ("goal", "constraints", "task", "model", "window")
                if (value := getattr(options, name)) is not None
            }
            if declared.task is not None and given.get("task", declared.task) != declared.task:
                declared = replace(declared, goal=None, constraints=None)
            step.declared = declared = replace(declared, **given)
            step.model = given.get("model") or step.model or declared.model


def _owners(lanes: Sequence[Sequence[Step]]) -> dict[str, int]:
    """Each wrapper's lane: the one under it that holds most of its words, else the longest."""
    shares: dict[str, Counter[int]] = {}
    held: dict[tuple[str, int], int] = {}
    for at, lane in enumerate(lanes):
        for step in lane:
            for id, options in step.call.wrappers.items():
                shares.setdefault(id, Counter())[at] += 1
                if shares[id][at] == 1:
                    words = filter(None, [options.goal, *(options.constraints or ())])
                    held[id, at] = sum(any(text in block.text for block in step.blocks) for text in words)
    return {
        id: max(steps, key=lambda at: (held[id, at], steps[at], _characters(lanes[at][-1])))
        for id, steps in shares.items()
    }


def _characters(step: Step) -> int:
    return sum(len(block.text) for block in step.blocks)


def _declared_by_parts(call: Call) -> Options:
    options = Options()
    for part, pieces in fields_of(call) if call.shape == "parts" else ():
        if plain_name(part) in (*GOAL_PARTS, *CONSTRAINT_PARTS):
            texts = [text for piece in pieces if piece.value and (text := text_of(piece.value).strip())]
            if plain_name(part) in GOAL_PARTS:
                options.goal = "\n".join(texts) or None
            else:  # emptied, the part has lost its constraints and not withdrawn them
                options.constraints = [
                    line for text in texts for line in text.split("\n") if line.strip()
                ] or None
    return options
