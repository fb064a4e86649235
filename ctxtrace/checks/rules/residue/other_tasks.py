"""Which turns of a context arose under another task. Equal words alone do not show that."""

import re
from dataclasses import dataclass, field

from ctxtrace.model import Block, Source, Step

_UNIQUE_ID = re.compile(r"[A-Za-z\d]{20}|(?=[A-Za-z]{0,7}\d)(?=\d{0,7}[A-Za-z])[A-Za-z\d]{8}")
"""Random, where another task would repeat a counter such as `functions.search:0`."""
_UNIQUE_TEXT = 60
"""Bytes. Two people may type a shorter request alike."""
_LABEL = re.compile(r"\A\s*(?:[=#【-].{1,40}\n|[\w ]{1,24}[:：])|\n\w{1,12}[:：]\s*\Z")
"""What a prompt of one string puts round a request, which changes as that becomes history."""

Carried = tuple[Block, Step]
"""A turn, and the other task's step at which it arose."""


@dataclass
class TaskHistory:
    """Where each request, answer and call arose. Show it the steps of every trace, in order of time."""

    _asked: dict[int, dict[str, Step]] = field(default_factory=dict)
    """By request and task, the first step at which it was the one to be answered."""
    _answers: dict[tuple[int, str], set[int]] = field(default_factory=dict)
    _made: dict[tuple[str, int], dict[str, Step]] = field(default_factory=dict)
    """By reply or call and by task, the first step that shows it in answer to that task."""
    _known: dict[Step, tuple[Block | None, Carried | None]] = field(default_factory=dict)
    """Each step's latest request, and its first turn from another task."""

    def carried_into(self, step: Step, task: str) -> Carried | None:
        """The first turn that arose under another task. The rest are noted as this task's own."""
        is_continued = bool(step.previous and step.previous.declared.task == task)
        blocks, carried = step.blocks, None
        if is_continued and step.appended is not None and step.previous in self._known:
            request, carried = self._known[step.previous]
            blocks = [request, *step.appended] if request else step.appended
        turns = [block for block in blocks if block.is_request or block.role == "assistant"]
        requests = [at for at, block in enumerate(turns) if block.is_request] or [-1]
        start = latest = requests[-1]
        while start > 0 and turns[start - 1].is_request and not turns[start].opens:
            start -= 1
        for at, (block, after) in enumerate(zip(turns, [*turns[1:], None], strict=False)):
            answer = after if after and not after.is_request else None
            if not block.is_request:
                origin = self._origin_of_reply(block, task, is_unasked=at < requests[0])
            elif at < start:
                origin = self._origin_of_request(block, answer, step, task)
            else:  # had it been asked under this task, a step would have shown it without its answer
                is_known = is_continued and answer and _is_unique(answer) and answer.source is Source.HISTORY
                origin = self._origin_of_exchange(block, answer, task) if is_known and answer else None
            if origin:
                carried = carried or (block, origin)
            elif block.is_request:
                self._note(block, answer, step, task, is_asked=at >= start)
            elif at > latest or (is_continued and at > requests[0]):
                self._made.setdefault((block.call_id, block.key), {}).setdefault(task, step)
        for block in step.reply.blocks:
            self._made.setdefault((block.call_id, block.key), {}).setdefault(task, step)
            if latest >= 0:
                self._note(turns[latest], block, step, task, is_asked=False)
        self._known[step] = turns[latest] if latest >= 0 else None, carried
        return carried

    def _note(self, request: Block, answer: Block | None, step: Step, task: str, *, is_asked: bool) -> None:
        if is_asked:
            self._asked.setdefault(_words(request), {}).setdefault(task, step)
        if answer:
            self._answers.setdefault((_words(request), task), set()).add(answer.key)

    def _origin_of_reply(self, reply: Block, task: str, *, is_unasked: bool) -> Step | None:
        """Two tasks may get the same reply, but not with the same random id, nor before anything is asked."""
        makers = self._made.get((reply.call_id, reply.key), {})
        if not makers or task in makers or reply.opaque:
            return None
        is_telling = is_unasked and (reply.source is Source.TOOL_CALLS or _is_unique(reply))
        return next(iter(makers.values())) if is_telling or _UNIQUE_ID.search(reply.call_id) else None

    def _origin_of_request(self, request: Block, answer: Block | None, step: Step, task: str) -> Step | None:
        for other, origin in self._other_askers(request, task).items():
            answers = self._answers.get((_words(request), other))
            same_lane = origin.trace is step.trace and origin.lane == step.lane
            if same_lane or (answer.key in answers if answers and answer else answer or _is_unique(request)):
                return origin
        return None

    def _origin_of_exchange(self, request: Block, answer: Block, task: str) -> Step | None:
        askers = self._other_askers(request, task).items()
        return next(
            (at for other, at in askers if answer.key in self._answers.get((_words(request), other), ())),
            None,
        )

    def _other_askers(self, request: Block, task: str) -> dict[str, Step]:
        askers = self._asked.get(_words(request), {})
        return {} if task in askers else askers


def _is_unique(block: Block) -> bool:
    return len(block.text[:_UNIQUE_TEXT].encode(errors="replace")) >= _UNIQUE_TEXT


def _words(request: Block) -> int:
    if not request.whole:
        return request.key
    return hash(_LABEL.sub("", request.text).strip())
