"""The shared data: what a file holds (Piece, Call, Run) and what it means (Block, Step, Trace).

docs/architecture.md has a glossary.
Public: Trace.id/meta/steps, Step.number/lane/model/fingerprint/sections/reply,
Section.source/name/text/tokens.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import accumulate, compress, count, islice, pairwise
from operator import is_not
from pathlib import Path
from typing import Any, Literal, TypeVar

Json = Any
JsonPath = tuple[str | int, ...]
"""The keys and indexes that lead to a place in a JSON value."""
Shape = Literal["request", "parts", "bare"]
"""How a context was given: as a provider's request, as named parts, or as a bare list of messages."""
_T = TypeVar("_T")


class Prefix(Sequence[_T]):
    """A view of the items that a list holds now, which does not change when the list grows.

    Steps that only add to a context share one list this way, so that a long run is not copied at each step.
    """

    __slots__ = ("_length", "items")

    def __init__(self, items: list[_T]) -> None:
        self.items, self._length = items, len(items)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[_T]:
        return islice(self.items, self._length)

    def __getitem__(self, index: Any) -> Any:
        places = range(self._length)[index]
        if isinstance(places, int):
            return self.items[places]
        if places.step == 1:
            return self.items[places.start : places.stop]
        return [self.items[place] for place in places]


def shared_start(one: Sequence[_T], other: Sequence[_T]) -> int:
    """How many items at the start of two sequences are the very same objects."""
    shorter = min(len(one), len(other))
    if isinstance(one, Prefix) and isinstance(other, Prefix) and one.items is other.items:
        return shorter
    return next(compress(count(), map(is_not, one, other)), shorter)


class Source(StrEnum):
    """The kinds of content that a context is made of. docs/sources.md describes each."""

    SYSTEM = "system"
    TOOLS = "tools"
    PROFILE = "profile"
    MEMORY = "memory"
    SUMMARY = "summary"
    RETRIEVAL = "retrieval"
    HISTORY = "history"
    REASONING = "reasoning"
    TOOL_CALLS = "tool_calls"
    TOOL_RESULTS = "tool_results"
    USER = "user"
    OTHER = "other"
    OVERHEAD = "overhead"
    UNSEEN = "unseen"

    def __repr__(self) -> str:
        return repr(self.value)


TURNS = frozenset({Source.USER, Source.HISTORY, Source.REASONING, Source.TOOL_CALLS, Source.TOOL_RESULTS})
"""What the user, the model and the tools said and did, without what the application added."""
CONVERSATION = TURNS | {Source.SUMMARY}
"""The turns, and any summary that replaced some of them."""
SETUP = frozenset({Source.SYSTEM, Source.TOOLS})
"""What sets an agent up before the conversation starts."""
DATA = frozenset({Source.TOOLS, Source.TOOL_CALLS, Source.TOOL_RESULTS, Source.RETRIEVAL})
"""What a program wrote or fetched. A sentence found there was not said to the model by anyone."""
TEXTLESS = frozenset({Source.OVERHEAD, Source.UNSEEN})
"""The sources that have tokens but no sections."""


@dataclass(eq=False, slots=True)
class Piece:
    """One message, tool, system block or passage as it was sent, shared by every call that holds it."""

    value: Json
    missing: bool = False
    """A call refers to this piece, but the file does not hold it."""
    unstored: bool = False
    """Recorded with `content = false`: sizes and hashes stand in place of its text."""


@dataclass(frozen=True, slots=True)
class Media:
    """What is known of an image or a file, whether or not the trace holds it."""

    type: str
    size: int
    """In bytes."""
    digest: str
    dimensions: tuple[int, int] | None
    """An image's width and height in pixels."""


@dataclass(frozen=True, slots=True)
class Tag:
    """A text to which the application gave a source, by calling `tag`."""

    source: Source
    name: str
    text: str


@dataclass(slots=True)
class Options:
    """What the application declared, on a dump or on a wrapper."""

    goal: str | None = None
    constraints: list[str] | None = None
    task: str | None = None
    agent: str | None = None
    model: str | None = None
    window: int | None = None
    meta: dict[str, Json] | None = None


@dataclass(slots=True)
class Outcome:
    """How a call ended, as it was recorded: the response body, or the error."""

    response: Json = None
    status: int | None = None
    error: str | None = None
    ms: float | None = None
    partial: bool = False
    """The reply was a stream that did not finish."""


@dataclass(slots=True)
class Parameters:
    """What a request asks for besides its context, in the same words for every format."""

    api: Literal["chat", "responses", "gemini"] = "chat"
    """The family of request formats. `chat` is any that has a list of `messages`."""
    max_output: int = 0
    """The most tokens that the reply may have; 0 if no limit is given."""
    must_call_tool: bool = False
    tool_to_call: str | None = None
    thinking: bool | None = None
    """Whether thinking is switched on or off; None if the request does not say."""
    keeps_reasoning: bool | None = None
    """Whether reasoning from earlier turns is shown to the model again; None for the model's default."""
    previous_reply: str | None = None
    """The id of the reply that this call continues, when the server holds the history."""
    conversation: str | None = None
    """The id of a conversation that the server holds."""
    inherits_setup: bool = False
    """The server holds the system prompt and the tools with that history, so the request leaves them out."""
    compacts: bool = False
    """The request lets the server replace the history with a summary when it grows long."""
    makes_room: bool = False
    """The request lets the server shorten a long history in any way: by a summary, clearing or truncation."""
    cached_content: str | None = None
    """The id of content that the server holds and puts before the context."""
    owner: str | None = None
    """The id of the end user for whom the call is made."""


@dataclass(eq=False, slots=True)
class Call:
    """One model call as it was recorded."""

    time: float
    fingerprint: str
    shape: Shape
    frame: dict[str, Json]
    """The request with null where its pieces go."""
    fields: dict[str, int | None]
    """How many pieces each field of the request has, in order. None means one piece that is not in a list."""
    pieces: Sequence[Piece]
    options: Options
    wrappers: dict[str, Options]
    """The enclosing wrappers by id, outermost first."""
    model: str | None = None
    """The model that the URL named."""
    dropped: Json = None
    """The named parts that the application says it left out of the context."""
    outcome: Outcome | None = None
    incomplete: bool = False
    """Its log has left out, cut or redacted some of its messages. The run's origin then lacks `CONTENT`."""

    def declared(self, option: str) -> Any:
        """An option's value: the call's own, else that of the innermost wrapper that gives one, else None."""
        for options in (self.options, *reversed(self.wrappers.values())):
            if (value := getattr(options, option)) is not None:
                return value
        return None


class Lack(StrEnum):
    """Something that the model was shown and that a log does not hold."""

    SYSTEM_PROMPT = "system prompt"
    PROMPT_AROUND_POLICY = "the system prompt round the policy"
    TOOL_DEFINITIONS = "tool definitions"
    REASONING = "reasoning"
    START_OF_CONVERSATION = "start of the conversation"
    CONTENT = "content"


@dataclass(frozen=True, slots=True)
class Origin:
    """The format that a run was read from, and how far its contexts can be trusted."""

    format: str = "ctxtrace"
    exact: bool = True
    """The contexts are as they were sent, not rebuilt from a record of the conversation."""
    lacks: tuple[Lack | str, ...] = ()
    """What the model was shown and the log cannot hold. A plain string is only a note for the reader."""
    keeps_ids: bool = True
    """Call ids and signatures are as they were sent. A tracing library's spans may drop or change them."""

    @property
    def is_verbatim(self) -> bool:
        """Whether the contexts are exact, down to their ids and signatures."""
        return self.exact and self.keeps_ids

    def as_json(self) -> dict[str, Json]:
        return {"format": self.format, "exact": self.exact, "lacks": list(map(str, self.lacks))}


@dataclass(eq=False, slots=True)
class Run:
    """The recorded calls of one execution of an application, not yet interpreted."""

    id: str
    calls: list[Call] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)
    processes: set[str] = field(default_factory=set)
    """The ids of the processes that wrote it."""
    ancestors: set[str] = field(default_factory=set)
    """The ids of the processes that started those."""
    problems: list[str] = field(default_factory=list)
    """Warnings about things that lost no call and no text, such as a record of an unknown type."""
    gaps: list[str] = field(default_factory=list)
    """Why calls or text may be missing: one sentence for each cause, which names the file."""
    gaps_nearby: tuple[str, ...] = ()
    """The gaps of files that were read with this run and gave no step, such as an unreadable one."""
    origin: Origin = Origin()
    file: Path | None = None
    """The log that it was read from."""
    message_sources: dict[str, tuple[Source, str]] = field(default_factory=dict)
    """The source and the name that a log gives to some whole messages, by their stripped text."""
    summaries_marked: bool = False
    """`tags` and `message_sources` already name its unlabelled summaries, so none is looked for."""

    @property
    def meta(self) -> dict[str, Json]:
        """The labels that the application gave to any call. A later value replaces an earlier one."""
        every = (options for call in self.calls for options in (*call.wrappers.values(), call.options))
        return {key: value for options in every for key, value in (options.meta or {}).items()}


@dataclass(eq=False, slots=True)
class Block:
    """A section's text and metadata. It is cut from a piece once, and shared by all steps that hold it."""

    source: Source
    """USER for every user message. `Step.block_sources` tells which of them have become history."""
    name: str
    text: str
    role: str = ""
    part: str = ""
    """The name of the named part that it came from; empty if it came from a message."""
    opens: bool = False
    """It is the first block of its piece."""
    data: Json = None
    """The JSON value that the text spells, for a definition or a call's arguments."""
    call_id: str = ""
    call: "Block | None" = None
    """The call that a result answers."""
    whole: "Block | None" = None
    """The larger block that it was cut from, if a heading or a tag cut that up."""
    failed: bool = False
    """The request format flags this result as an error."""
    served: bool = False
    """A call or a result of a tool that the provider runs, so the application need not answer it."""
    is_async: bool = False
    """A call that the application may answer in any later request."""
    fleeting: bool = False
    """It is from a system message that the server shows only until the next user message."""
    cleared: "Block | None" = None
    """The call or the result that the server cleared, if this block is the stub in its place."""
    signed: bool = False
    """It came with the provider's signature for the reasoning behind it."""
    empty: bool = False
    """It marks a message or a text part that was sent with nothing in it. Its source is `other`."""
    opaque: bool = False
    """The text is only a stand-in for something that cannot be read as text, such as an image."""
    withheld: bool = False
    """An opaque stand-in for words that the model did read, such as an encrypted summary."""
    unstored: bool = False
    """It was recorded with `content = false`, so it has a size but no words to read."""
    media: Media | None = None
    """For an image or a file that was sent in the request, not as a link."""
    low_detail: bool = False
    """An image that the request asks the model to see small."""
    key: int = 0
    """Equal for blocks that have the same kind and say the same."""
    piece: Piece | None = None
    """The piece that it was read from. None for a block of a reply."""
    path: JsonPath = ()
    """Leads from the piece's value to the string that holds the text.

    If the text is no single string there (JSON, joined parts, an image), it leads to the part that holds it.
    """
    start: int = 0
    """Where the text starts in that string. It ends at `start + len(text)`."""

    @property
    def kind(self) -> tuple[Source, str]:
        """The source, and the role or the tool's name. A request keeps its kind when it becomes history."""
        if self.source in (Source.USER, Source.HISTORY):
            return Source.HISTORY, self.role
        return self.source, self.name if self.source in (Source.TOOL_CALLS, Source.TOOL_RESULTS) else ""

    def cut(self, start: int, end: int, **changes: Any) -> "Block":
        """A copy that holds only `text[start:end]` and knows where that lies in the piece."""
        return replace(self, text=self.text[start:end], start=self.start + start, **changes)

    @property
    def as_given(self) -> "Block":
        """The whole tool result that this block was cut from. Any other block gives itself."""
        return self.whole if self.whole and self.whole.role == "tool" else self

    @property
    def is_request(self) -> bool:
        """Whether it is something that the user said, now or earlier."""
        return self.role == "user" and self.source in (Source.USER, Source.HISTORY)


@dataclass(frozen=True, slots=True)
class Section:
    """A block at one step, with its source and tokens there. Sections are counted, diffed and cited."""

    source: Source
    name: str
    text: str
    tokens: int
    block: Block = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens of one pass of a model over a context, as the provider reported them."""

    input: int
    """The whole prompt, cached tokens included."""
    cached: int = 0
    cache_written: int = 0
    output: int = 0
    """The whole reply, thinking included."""
    special: Mapping[str, int] = field(default_factory=dict, compare=False)
    """Those of the tokens that have a price of their own, by a kind in `tokens/prices.py`: `input_audio`."""
    model: str | None = None
    """The model that made this pass, if the reply names one for it."""


@dataclass(slots=True)
class Billing:
    """What a reply says about its bill, besides the usage of its context."""

    rounds: list[Usage] = field(default_factory=list)
    """All that is billed, if the provider made several passes for one call. Empty if `usage` is all."""
    web_searches: int = 0
    file_searches: int = 0
    tier: str = ""
    """The service tier, such as `flex`, `priority` or `batch`."""
    speed: str = ""
    is_local: bool = False
    """The reply came from a server that people run themselves, such as Ollama, so no list price applies."""


@dataclass(slots=True)
class Reply:
    """What the model answered, or why the call failed."""

    blocks: list[Block] = field(default_factory=list)
    usage: Usage | None = None
    """None if the provider did not report the size of this context. `billing` may still have a sum."""
    billing: Billing = field(default_factory=Billing)
    id: str | None = None
    model: str | None = None
    created: float | None = None
    """When the provider says that it made the reply, in seconds since 1970."""
    error: str | None = None
    error_code: str | None = None
    """The provider's code for the error, such as `context_length_exceeded`."""
    refused: bool = False
    """The error is the provider's refusal of this request, and not for its length. See `acceptance_of`."""
    partial: bool = False
    """A stream that was abandoned or broke off: the blocks and the usage are what had arrived."""
    filled_window: bool = False
    """The model stopped because the input and the reply together reached its window."""
    dropped_reasoning: Sequence[str] = ()
    """The server's reason for each block of reasoning that it refused to show to the model."""

    @property
    def reported(self) -> Usage | None:
        """The usage of the context, or else the provider's sum over its rounds."""
        return self.usage or next(iter(self.billing.rounds), None)


@dataclass(eq=False, slots=True, repr=False)
class Step:
    """One model call: its context and, when known, its reply."""

    number: int
    trace: "Trace"
    call: Call
    blocks: Sequence[Block]
    answer: Reply
    """All that came back: blocks, usage, error. `reply` is the public view of its blocks."""
    parameters: Parameters
    lane: str = "main"
    previous: "Step | None" = None
    """The step that this one continues; None for the first of a lane."""
    stands_alone: bool = False
    """It is one of an agent's unrelated single calls, so it opens a conversation and has lost no turn."""
    entered: Sequence[Block] = ()
    """The blocks whose keys the previous step lacks."""
    left: Sequence[Block] = ()
    """The previous step's blocks whose keys this one lacks."""
    appended: Sequence[Block] | None = None
    """The blocks after the previous step's, if the context only grew. None if anything else changed."""
    unchanged: int = 0
    """How many blocks at the front are those of the previous step, in the same places."""
    summarised: Sequence[Block] = ()
    """The blocks that the server replaced with a summary during this call, before the model answered."""
    withheld: Sequence[Block] = ()
    """The first few stand-ins for text that the model read and the trace does not hold."""
    model: str | None = None
    declared: Options = field(default_factory=Options)
    """The goal, constraints and other options that apply at this step."""
    sizes: Mapping[Block, int] = field(default_factory=dict)
    """Each block's estimated tokens for this model."""
    reasoning_from: int = 0
    """An index into `blocks`. The provider drops any reasoning before it."""
    estimated: int = 0
    """The input tokens, estimated without this step's reported usage."""
    sources: dict[Source, int] = field(default_factory=dict)
    """Tokens by source. They sum to the reported input, else to the estimate."""
    uncounted: Mapping[Source, int] = field(default_factory=dict)
    """The tokens that were sent and are not in `sources`. Empty unless the reported input is far too low."""

    def __repr__(self) -> str:
        return f"<Step {self.trace.id}@{self.number} lane={self.lane!r} tokens={self.total}>"

    @property
    def fingerprint(self) -> str:
        return self.call.fingerprint

    @property
    def to_scan(self) -> Sequence[Block]:
        """The blocks to read when following a lane: the appended ones, or else all of them.

        Where `appended` is None, forget what was gathered from earlier steps before reading these.
        """
        return self.blocks if self.appended is None else self.appended

    @property
    def tail(self) -> Sequence[Block]:
        """The blocks after the `unchanged` ones."""
        return self.blocks[self.unchanged :]

    @property
    def total(self) -> int:
        return sum(self.sources.values())

    @property
    def sections(self) -> list[Section]:
        """The context in order. Each source's sections sum to its tokens, with any `uncounted` ones."""
        sources = self.block_sources()
        return [
            Section(source, block.name, block.text, tokens, block)
            for source, block, tokens in zip(sources, self.blocks, self.block_tokens(sources), strict=True)
        ]

    @property
    def reply(self) -> list[Section]:
        """What the model answered, with estimated tokens. Empty if no reply was recorded."""
        return [
            Section(block.source, block.name, block.text, self.sizes[block], block)
            for block in self.answer.blocks
        ]

    def block_tokens(self, sources: Sequence[Source]) -> list[int]:
        """Each block's share of its source's tokens. `sources` is the result of `block_sources`."""
        weights: dict[Source, list[int]] = {source: [] for source in Source}
        for at, (source, block) in enumerate(zip(sources, self.blocks, strict=True)):
            is_dropped = at < self.reasoning_from and source is Source.REASONING
            weights[source].append(0 if is_dropped else self.sizes[block])
        sent = {source: self.sources.get(source, 0) + self.uncounted.get(source, 0) for source in Source}
        shares = {source: iter(apportion(sent[source], own)) for source, own in weights.items()}
        return [next(shares[source]) for source in sources]

    def block_sources(self) -> list[Source]:
        """Each block's source at this step: only the latest request is `user`."""
        sources = [block.source for block in self.blocks]
        saw_request = is_earlier_piece = False
        for index in reversed(range(len(sources))):
            block = self.blocks[index]
            if block.source is Source.USER:
                saw_request = True
                if is_earlier_piece and not block.part:
                    sources[index] = Source.HISTORY
            is_earlier_piece = is_earlier_piece or (saw_request and block.opens)
        return sources

    def source_at(self, at: int) -> Source:
        """One item of `block_sources`, found by reading only as far as the next request."""
        blocks = self.blocks
        if blocks[at].source is not Source.USER or blocks[at].part:
            return blocks[at].source
        in_later_piece = False
        for later in range(at + 1, len(blocks)):
            in_later_piece = in_later_piece or blocks[later].opens
            if in_later_piece and blocks[later].source is Source.USER:
                return Source.HISTORY
        return Source.USER


@dataclass(eq=False, slots=True, repr=False)
class Trace:
    """One run of an application, interpreted as steps."""

    id: str
    steps: list[Step]
    run: Run
    unfound_tags: list[Tag]
    """The tags whose text is in no context."""
    cache: dict[object, Any] = field(default_factory=dict, init=False)
    """The results of `trace_cache` functions. They are kept here so that they are freed with the trace."""

    def __repr__(self) -> str:
        return f"<Trace {self.id!r} steps={len(self.steps)}>"

    @property
    def meta(self) -> dict[str, Json]:
        """The labels that the application gave with `meta=`."""
        return self.run.meta

    @property
    def lanes(self) -> dict[str, list[Step]]:
        """The steps of each lane, `main` first and then the longest."""
        lanes: dict[str, list[Step]] = {}
        for step in self.steps:
            lanes.setdefault(step.lane, []).append(step)
        return dict(sorted(lanes.items(), key=lambda lane: (lane[0] != "main", -len(lane[1]))))


def apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Splits `total` into whole numbers in proportion to the weights. They sum to `total` exactly."""
    whole = sum(weights) or 1
    edges = [(2 * total * reached + whole) // (2 * whole) for reached in accumulate(weights, initial=0)]
    return [end - start for start, end in pairwise(edges)]
