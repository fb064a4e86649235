"""Finds what each block is in a request: its kind, its speaker, and the recorded JSON that holds it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import reduce
from operator import getitem

from ctxtrace.model import Block, Json, JsonPath, Piece, Source
from ctxtrace.providers.read import as_message, read_turn
from ctxtrace.providers.writing.writer import BESIDE, REASONING_KEYS, Object, Writer

_ROLES = ("system", "user", "assistant")
_SETUP_PARTS = (Source.SYSTEM, Source.PROFILE, Source.MEMORY, Source.SUMMARY)
"""The named parts that are sent as the system prompt, if they stand before the conversation."""


class Kind(Enum):
    """What a unit of a request is."""

    TEXT = auto()
    CALL = auto()
    RESULT = auto()
    REASONING = auto()
    MEDIA = auto()
    """An image, a file, or any other part that has no text to edit."""
    DOCUMENT = auto()
    """One of Cohere's documents, which stand outside the conversation."""


@dataclass(eq=False, slots=True)
class Place:
    """The part of a message that holds some blocks, such as one text with all its headed sections."""

    root: Block
    """The uncut block. For a result, it is the text and not an image."""
    kind: Kind
    role: str
    value: Json
    """The recorded JSON."""
    is_native: bool
    """The JSON is in the format that is being written, and may be sent as it is."""
    key: str = ""
    """The field of the message that holds the JSON. Empty if the JSON is a whole piece."""
    message: Object | None = None
    """The recorded message, if it is in the format that is being written."""
    texts: Sequence[str] = ()
    """The texts of the uncut blocks that the JSON holds."""
    path: JsonPath = ()
    """Leads from `value` to the text of `root`, if that is one string."""
    in_system_field: bool = False

    @property
    def owner(self) -> object:
        """What is the same for the places of one message."""
        return self.root.piece or self


class Places:
    """The places of the blocks of one format's steps. Each is worked out once."""

    def __init__(self, writer: Writer, is_native: bool) -> None:
        """`is_native` says that the steps were recorded in the writer's format."""
        self._writer, self._is_native = writer, is_native
        self._of_block: dict[Block, Place] = {}
        self._by_address: dict[object, Place] = {}
        self._results: dict[tuple[Piece | None, JsonPath], Place] = {}
        self._uncut: dict[Piece, list[Block]] = {}

    def of(self, block: Block) -> Place:
        """A block's place. An image shares that of its result, if the result's text was asked for first."""
        if block not in self._of_block:
            root = block
            while root.whole:
                root = root.whole
            self._of_block[block] = self._place_of_root(root)
        return self._of_block[block]

    def _place_of_root(self, root: Block) -> Place:
        path = self._path_to_part(root)
        if root.role == "tool" and root.opaque and (result := self._results.get((root.piece, path))):
            return result
        # Texts that share a part share a place. A result is read anew for each call that it answers.
        is_alone = not root.piece or root.role == "tool" or root.source is Source.TOOL_CALLS
        address = root if is_alone else (root.piece, path, root.source is Source.REASONING)
        if address not in self._by_address:
            self._by_address[address] = self._new_place(root, path)
        if root.role == "tool" and not root.opaque and root.piece:
            self._results[root.piece, path] = self._by_address[address]
        return self._by_address[address]

    def _path_to_part(self, root: Block) -> JsonPath:
        """Leads from a block's piece to the part of the message that holds it. Empty for the whole piece."""
        value: Json = root.piece.value if root.piece else None
        if not _has_parts(value):
            return root.path if isinstance(value, list) else ()
        if root.source is Source.REASONING and root.path[:1] not in (("content",), ("parts",)):
            return (BESIDE,)
        is_tool_message = (as_message(value) or {}).get("role") == "tool" and "parts" not in value
        if not root.path or (is_tool_message and (self._writer.has_tool_messages or not self._is_native)):
            return ()
        return root.path[:2] if isinstance(value.get(root.path[0]), list) else root.path[:1]

    def _new_place(self, root: Block, path: JsonPath) -> Place:
        piece: Json = root.piece.value if root.piece else None
        if path == (BESIDE,):
            value = {key: piece[key] for key in REASONING_KEYS if piece.get(key)}
        else:
            value = value_at(piece, path)
        kind = self._kind_of(root, value)
        role = self._role_of(root, kind, value)
        place = Place(root, kind, role, value, is_native=False)
        if not (self._is_native and root.piece and not root.part):
            return place
        is_own_message = _has_parts(piece) and bool(path)
        speaker = (as_message(piece) or {}).get("role", None if root.role == "system" else role)
        place.in_system_field = root.role == "system" and not (speaker == "system" and "parts" not in piece)
        if is_own_message and (speaker == role or place.in_system_field or kind is Kind.RESULT):
            place.message = piece
        is_of_a_tool = root.source is Source.TOOL_CALLS or root.role == "tool"
        is_quoted = is_of_a_tool and kind not in (Kind.CALL, Kind.RESULT)
        place.is_native = not (is_quoted or root.cleared or self._writer.needs_server(value))
        place.key = str(path[0]) if is_own_message else ""
        place.texts = [
            block.text for block in self._blocks_in(root.piece) if self._path_to_part(block) == path
        ]
        if kind is Kind.DOCUMENT or not place.texts:
            place.texts = [_text_at(piece, root)]
        place.path = root.path if path == (BESIDE,) else root.path[len(path) :]
        return place

    def _kind_of(self, root: Block, value: Json) -> Kind:
        """A call or a result that cannot be sent as one, for want of its tool or its call, is text."""
        if root.part and not root.opaque:  # whatever its name, it is what the application wrote
            return Kind.TEXT
        if root.source is Source.REASONING:
            return Kind.REASONING
        if root.source is Source.TOOL_CALLS:
            is_served = root.served or (self._is_native and self._writer.needs_server(value))
            return Kind.TEXT if is_served else Kind.CALL
        if root.opaque:
            return Kind.MEDIA
        if root.role == "tool":
            is_paired = root.call and not root.served and self.of(root.call).kind is Kind.CALL
            return Kind.RESULT if is_paired else Kind.TEXT
        if not (self._is_native and root.piece):
            return Kind.TEXT
        if root.source is Source.RETRIEVAL and not _has_parts(root.piece.value):
            return Kind.TEXT if self._writer.has_system_field else Kind.DOCUMENT
        return Kind.MEDIA if root.source is Source.OTHER else Kind.TEXT

    def _role_of(self, root: Block, kind: Kind, value: Json) -> str:
        """Who speaks, by the message and not the block: the turns of a pasted transcript are one text."""
        if kind is Kind.RESULT:
            return "tool"
        if root.source in (Source.REASONING, Source.TOOL_CALLS) and not root.part:
            return "assistant"
        if root.role == "tool":
            return "assistant" if root.served or root.call else "user"
        if root.source is Source.SUMMARY and self._writer.needs_server(value):
            return "user"
        if root.role == "system":
            return "system"
        if message := as_message(root.piece.value if root.piece else None):
            return message["role"] if message["role"] in _ROLES else "user"
        if root.part:
            return "system" if root.source in _SETUP_PARTS else "user"
        return "assistant" if root.role == "assistant" and not root.piece else "user"

    def _blocks_in(self, piece: Piece) -> list[Block]:
        if piece not in self._uncut:
            blocks = read_turn(piece.value, "user")
            self._uncut[piece] = [
                replace(each, piece=piece) for each in blocks if each.source is not Source.TOOLS
            ]
        return self._uncut[piece]


def is_tool(block: Block) -> bool:
    """Whether a block is one of the request's tools, and not part of a text that counts as tools."""
    return block.source is Source.TOOLS and not block.whole


def value_at(value: Json, path: JsonPath) -> Json:
    """The value that a path leads to. None if it leads nowhere."""
    try:
        return reduce(getitem, path, value)
    except (LookupError, TypeError):
        return None


def _text_at(piece: Json, root: Block) -> str:
    text = value_at(piece, root.path)
    return text if isinstance(text, str) else root.text


def _has_parts(piece: Json) -> bool:
    """Whether a piece is a message, and not a bare text or an entry that stands by itself."""
    return isinstance(piece, dict) and ("role" in piece or "parts" in piece)
