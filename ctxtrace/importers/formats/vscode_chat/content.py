"""Turns VS Code's forms of a prompt, a tool's result and a displayed reply into plain content."""

from collections.abc import Iterator

from ctxtrace.importers.fields import first, listed, texts_in
from ctxtrace.model import Json

_REQUEST_TAGS = ("userRequest", "user_query", "prompt")
"""The tags that Copilot has put around the user's own words, which vary with its version and the model."""


def rendered_parts(rendered: Json) -> list[Json]:
    """The texts and images of a message as Copilot rendered it, without its cache markers."""
    parts = []
    for part in listed(rendered):
        if texts := texts_in([part]):
            parts.append({"type": "text", "text": texts[0]})
        elif image := first(part, "imageUrl"):
            parts.append({"type": "image_url", "image_url": image})
    return parts


def typed_in(rendered: str) -> str:
    """The user's own words in a rendered message, with their tag. Empty if no known tag is there.

    They come last, after the attachments, which may hold any tag.
    """
    start, tag = max((rendered.rfind(f"<{tag}>\n"), tag) for tag in _REQUEST_TAGS)
    inside, closing, _ = rendered[start:].partition(f"</{tag}>")
    return inside + closing if start >= 0 and closing else ""


def result_content(result: Json) -> Json:
    """A tool's result as one text, or as a list of parts if it has images or other data."""
    text, attached = "", []
    for part in listed(result["content"]):
        if node := first(part, "value.node"):
            text = _with_leaves(text, node)
        elif isinstance(value := first(part, "value"), str):
            text += value
        elif str(first(part, "mimeType")).startswith("image/"):
            attached.append({"type": "image", "source": {"media_type": part["mimeType"]}})
    return [{"type": "text", "text": text}, *attached] if attached else text


def displayed_text(response: Json) -> str:
    """The prose of a reply as the chat showed it, for a request that logs no rounds."""
    texts = []
    for part in listed(response):
        match part:
            case str(text) | {"kind": "markdownContent" | "markdownVuln", "content": {"value": str(text)}}:
                texts.append(text)
            case {"value": str(text)} if "kind" not in part:
                texts.append(text)
            case {"kind": "inlineReference"}:  # a name in the text, which the chat made a link
                name = first(part, "name inlineReference.name inlineReference.path inlineReference.uri.path")
                texts.append(f"`{str(name or '').rpartition('/')[2]}`")
    return "".join(texts)


def _with_leaves(start: str, node: Json) -> str:
    """`start`, followed by the text of a tree of prompt elements."""
    texts = [start] if start else []
    for leaf in _leaves(node):
        if leaf.get("lineBreakBefore") and texts and not texts[-1].endswith("\n"):
            texts.append("\n")
        texts += texts_in([leaf])
    return "".join(texts)


def _leaves(node: Json) -> Iterator[Json]:
    if "text" in node:
        yield node
    for child in listed(node.get("children")):
        yield from _leaves(child)
