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
        self._uncut: dict[Piece, list[Block]] = {}

    def of(self, block: Block) -> Place:
        """A block's place. Ask for a result's text before its images."""
        if block not in self._of_block:
            root = block
            while root.whole:
                root = root.whole
            path = self._path_to_part(root)
            # A piece's result has one root for each call that it answers, and its images have no call.
            is_shared = (
                root.piece and not root.served and (self._is_native or root.source is not Source.TOOL_CALLS)
            )
            address = (root.piece, path, root.source is Source.REASONING) if is_shared else root
            known = self._by_address.get(address)
            if known is None or (root.call and root.call is not known.root.call):
                known = self._by_address.get((address, root.call)) or self._new_place(root, path)
                self._by_address[address] = self._by_address[address, root.call] = known
            self._of_block[block] = known
        return self._of_block[block]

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
        kind, role = self._kind_and_role(root, piece, value)
        place = Place(root, kind, role, value, is_native=False)
        if not (self._is_native and root.piece and not root.part):
            return place
        is_own_message = _has_parts(piece) and bool(path)
        speaker = (as_message(piece) or {}).get("role", None if root.role == "system" else role)
        place.in_system_field = root.role == "system" and not (speaker == "system" and "parts" not in piece)
        is_quoted = kind is Kind.TEXT and (root.source is Source.TOOL_CALLS or root.role == "tool")
        if is_own_message and (speaker == role or place.in_system_field or kind is Kind.RESULT):
            place.message = piece
        place.is_native = not (is_quoted or root.cleared or self._writer.needs_server(value))
        place.key = str(path[0]) if is_own_message else ""
        place.texts = [
            block.text for block in self._blocks_in(root.piece) if self._path_to_part(block) == path
        ]
        if kind is Kind.DOCUMENT or not place.texts:
            place.texts = [_text_at(piece, root)]
        place.path = root.path if path == (BESIDE,) else root.path[len(path) :]
        return place

    def _kind_and_role(self, root: Block, piece: Json, value: Json) -> tuple[Kind, str]:
        message = as_message(piece)
        role = message["role"] if message and root.role != "system" else root.role
        if root.source is Source.REASONING:
            return Kind.REASONING, "assistant"
        if root.source is Source.TOOL_CALLS:
            is_served = root.served or (self._is_native and self._writer.needs_server(value))
            return Kind.TEXT if is_served else Kind.CALL, "assistant"
        if root.role == "tool" and not root.opaque:
            if root.served or (root.call and self.of(root.call).kind is not Kind.CALL):
                return Kind.TEXT, "assistant"
            return (Kind.RESULT, "tool") if root.call else (Kind.TEXT, "user")
        if root.part and not message:
            role = "system" if root.source in _SETUP_PARTS else "user"
        elif role not in _ROLES or (root.source is Source.SUMMARY and self._writer.needs_server(value)):
            role = "user"
        elif not message and root.piece and not _has_parts(piece) and root.role != "system":
            role = "user"  # the turns of a pasted transcript are one text
        is_unknown_part = root.source is Source.OTHER and self._is_native and root.piece and not root.part
        if root.opaque or is_unknown_part:
            return Kind.MEDIA, role
        is_document = (
            self._is_native and root.source is Source.RETRIEVAL and not (message or root.role or root.part)
        )
        return Kind.DOCUMENT if is_document and not self._writer.has_system_field else Kind.TEXT, role

    def _blocks_in(self, piece: Piece) -> list[Block]:
        if piece not in self._uncut:
            blocks = read_turn(piece.value, "user")
            self._uncut[piece] = [
                replace(each, piece=piece) for each in blocks if each.source is not Source.TOOLS
            ]
        return self._uncut[piece]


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
