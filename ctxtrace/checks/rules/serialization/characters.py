"""Detects damage to a text's characters: half an emoji, a wrong encoding, glyph codes, HTML escaping."""

import html
import re
from collections.abc import Iterator

from ctxtrace.analysis.tool_results import is_relayed
from ctxtrace.caching import trace_cache
from ctxtrace.checks.rules.serialization.detect import FENCED, Kind, Mangled
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.patterns import lazy_pattern

FEWEST_GARBLED = 5
"""How many garbled characters show a wrong encoding. Fewer may be strays."""
REPLACED_SHARE = 0.05
"""The share of a text that U+FFFD must make up."""
FEWEST_ENTITIES = 10
_GBK_SHARE = 0.25
"""The share of a text's Chinese that must turn into UTF-8. A few characters of sound text do so by chance."""
GLYPH_SHARE = 0.2
"""The share of a text, white space aside, that the codes of glyphs must make up."""
_SHORTEST_GLYPHS = 30
"""The fewest characters that those codes must take."""
_LEAD_IN = 30
"""The characters that a sample shows before the fault."""
_HEAD = 2000
"""The characters at the start of a result that show whether it is binary data."""

_ASCII = bytes(range(128))
_LONE_SURROGATE = lazy_pattern(r"[\ud800-\udbff](?![\udc00-\udfff])|(?<![\ud800-\udbff])[\udc00-\udfff]")
_TAIL = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
"""A later byte of a UTF-8 character, read as Windows-1252 or Latin-1."""
_WESTERN = f"[Â-ß]{_TAIL}|[à-ï]{_TAIL}{{2}}|ð{_TAIL}{{3}}"
"""One UTF-8 character read that way: "Ã©" for "é", "â€™" for "’", "ä¸­" for "中"."""
_SURE_ALONE = "ÂÃÄÅâïð"
"""The first bytes that count without a neighbour. The others occur in sound text, as in „groß“."""
_CHINESE_UTF8 = lazy_pattern(rb"(?:[\xe3-\xe9\xef][\x80-\xbf]{2}){2,}")
_GLYPH = lazy_pattern(r"\(cid:\d+\)|GLYPH<[^<>\n]{1,80}>|[\ue000-\uf8ff]{2,}")
"""What PDF readers print for a glyph that its font maps to no character. Icons and bullets come singly."""
_LATIN_WORD = lazy_pattern(r"[!-~¡-ÿ]{8,}")
_SYMBOL, _ACCENTED = "[¢-©¬®-´¶-¹¼-¾]", "[À-ÖØ-öø-ÿ]"
"""Glyph numbers that were read as Latin-1 mix these two in one word, as no language does."""
_BINARY_NAME = lazy_pattern(
    r"(?i)(?:\.(?:png|jpe?g|gif|webp|ico|pdf|docx?|xlsx?|pptx?|zip|gz|tar|jar|mp[34]|wav|bin|exe|dll|so|pyc"
    r"|db|sqlite3?|wasm|woff2?|ttf|pkl|parquet)|/dev/u?random)[\"']?\s*(?:[|;,}]|$)"
)
_CONTROL = lazy_pattern(r"[\x00-\x06\x0e-\x1a]|\\u0000|%PDF-")
"""What binary data holds, also as JSON spells it, and text in any encoding does not."""
_STOPPED = lazy_pattern(r"(?i)\b(?:cancell?ed|interrupted|killed|timed out)\b")
"""A harness's word that it stopped a command, whose output may then hold any bytes."""
_ENTITY = lazy_pattern(r"&(?:quot|amp|lt|gt|apos|#x27|#0?39|#34);")
_TAG = lazy_pattern(
    r"(?:<|\\u003[cC])(?:\\?/[A-Za-z]|[!?]\w|!--|[A-Za-z][\w:-]*+(?:\s+[\w:-]+=|\s?/>)|(?:br|p|li|td)>)"
)
"""A sure sign of HTML or XML: a closing tag, a declaration or an attribute, but not `List<int>`."""
_URL = lazy_pattern(r"https?://[^\s\"'<>]+")
_ON_THE_SUBJECT = lazy_pattern(
    r"(?i)encod|garbl|mojibake|utf-?8|gbk|escap|entit(?:y|ies)|html|[乱亂编編][码碼]|[转轉][义義]"
)
"""Words which show that a user has pasted damaged text in order to ask about it."""


def damaged(block: Block, step: Step) -> Iterator[Mangled]:
    """The kinds of damage to a block's characters."""
    text, garbled = block.text, None
    if not text.isascii():
        # Searching only what is outside ASCII is far quicker, since that is little of most texts.
        foreign = text.encode(errors="surrogatepass").translate(None, _ASCII)
        if b"\xed" in foreign and (half := _LONE_SURROGATE.search(text)):
            before = text[max(0, half.start() - 2 * _LEAD_IN) : half.start()]
            yield Mangled(Kind.SURROGATE, f"{before}\\u{ord(half[0]):04x}", quote=before)
        garbled = _mojibake(block, step, foreign.decode(errors="surrogatepass"))
    if (garbled := garbled or _glyphs(block, step)) and not (_is_meant(block) or _is_log_garbled(step.trace)):
        yield garbled
    if "&" in text and (escaped := _entities(block, step)) and not _is_meant(block):
        yield escaped


@trace_cache
def _is_log_garbled(trace: Trace) -> bool:
    """Whether the log itself was saved in a wrong encoding, so that the model never saw the damage.

    Then even the arrows are garbled that the harness put after line numbers, once it had decoded the file.
    """
    blocks = () if trace.run.origin.exact else (block for step in trace.steps for block in step.entered)
    return any(re.match(r" *\d+â†’", block.text) for block in blocks)


def _is_meant(block: Block) -> bool:
    """Whether the damaged text is there on purpose: the model works on it, or a user asks about it."""
    if block.source in (Source.TOOL_CALLS, Source.REASONING):
        return True
    return block.role in ("user", "assistant") and bool(_ON_THE_SUBJECT.search(block.text))


def _mojibake(block: Block, step: Step, foreign: str) -> Mangled | None:
    """The fault if the text was decoded in the wrong encoding. `foreign` is its characters outside ASCII."""
    text = block.text
    if len(foreign) < FEWEST_GARBLED:
        return None
    if foreign.count("\ufffd") >= max(FEWEST_GARBLED, REPLACED_SHARE * len(text)):
        start = -1 if _is_binary(block) else text.find("\ufffd")
    else:
        start = max(_read_as_western(text, foreign), _read_as_gbk(text, foreign))
    if start < 0:
        return None
    # A few such characters in a file or a page are mostly its own, and the rest of it reads well.
    western = sum(map(len, re.findall(_WESTERN, text))) if "\ufffd" not in foreign else 0
    is_sparse = (western if western >= FEWEST_GARBLED else len(foreign)) < REPLACED_SHARE * len(text)
    is_passed_on = block.source is Source.TOOL_RESULTS and (is_relayed(block, step) or _was_fetched(block))
    is_leftover = "\ufffd" in foreign and _STOPPED.search(text[:start].partition("\n")[0][:_HEAD])
    is_mild = is_passed_on and bool(is_sparse or is_leftover)
    return Mangled(Kind.MOJIBAKE, text[max(0, start - _LEAD_IN) :], is_mild=is_mild)


def _is_binary(result: Block) -> bool:
    """Whether a tool was asked for a file that is no text in any encoding."""
    if result.source is not Source.TOOL_RESULTS:
        return False
    is_named = result.call and _BINARY_NAME.search(result.call.text)
    return bool(is_named or _CONTROL.search(result.text[:_HEAD]))


def _read_as_western(text: str, foreign: str) -> int:
    """Where UTF-8 that was read as Windows-1252 starts, as in "cafÃ©". -1 if there is too little of it."""
    if not re.search(f"[Â-ð]{_TAIL}", foreign):
        return -1
    starts: list[int] = []
    for run in re.finditer(f"(?:{_WESTERN})+", text):
        count = len(re.findall(_WESTERN, run[0]))
        if count > 1 or run[0][0] in _SURE_ALONE:
            starts += [run.start()] * count
        if len(starts) >= FEWEST_GARBLED:
            return starts[0]
    return -1


def _read_as_gbk(text: str, foreign: str) -> int:
    """Where UTF-8 that was read as GBK starts, as in "浣犲ソ" for "你好". -1 if there is too little of it."""
    chinese = re.sub("[^\u3000-\u9fff\ue000-\uffef]+", "", foreign)
    if len(chinese) < FEWEST_GARBLED:
        return -1
    runs = _CHINESE_UTF8.findall(foreign.encode("gb18030", "ignore"))
    size = sum(map(len, runs))  # a character has three bytes in UTF-8, and two in GBK
    if size < 3 * FEWEST_GARBLED or size < _GBK_SHARE * 2 * len(chinese):
        return -1
    return max(0, text.find(runs[0][:2].decode("gb18030", "replace")))


def _glyphs(block: Block, step: Step) -> Mangled | None:
    """The fault if a PDF's text was extracted as the codes of its glyphs: "(cid:44)(cid:7)" or "DÂ¶4gÉ9"."""
    text = block.text
    if text.isascii() and "(cid:" not in text and "GLYPH<" not in text:
        return None
    codes = _GLYPH.findall(text)
    if not codes and len(set(re.findall(_SYMBOL, text))) >= FEWEST_GARBLED:
        # A file may hold a table of characters on purpose.
        is_shown = block.source is Source.TOOL_RESULTS and is_relayed(block, step)
        words = [] if is_shown else _LATIN_WORD.findall(text)
        codes = [word for word in words if re.search(_SYMBOL, word) and re.search(_ACCENTED, word)]
    size = sum(map(len, codes))
    if size < _SHORTEST_GLYPHS or size < GLYPH_SHARE * len("".join(text.split())) or _is_binary(block):
        return None
    return Mangled(Kind.GLYPHS, text[max(0, text.find(codes[0]) - _LEAD_IN) :])


def _entities(block: Block, step: Step) -> Mangled | None:
    """The fault if prose or JSON was escaped for HTML, as in `{&quot;id&quot;: 7}`."""
    text = block.text
    if text.count("&") < FEWEST_ENTITIES or len(_ENTITY.findall(text)) < FEWEST_ENTITIES:
        return None
    if block.source is Source.TOOL_RESULTS and (is_relayed(block, step) or _was_fetched(block)):
        return None
    prose = _URL.sub("", FENCED.sub("", text))
    if block.whole:  # a section's own tags are the prompt's
        prose = prose.replace(f"</{block.name}>", "")
    entities = list(_ENTITY.finditer(prose))
    if len(entities) < FEWEST_ENTITIES or _TAG.search(prose):
        return None
    return Mangled(Kind.ENTITIES, prose[max(0, entities[0].start() - _LEAD_IN) :], html.unescape(text))


def _was_fetched(result: Block) -> bool:
    """Whether a result is a page that the model asked for, or comes from a tool that the provider runs."""
    return result.served or bool(result.call and _URL.search(result.call.text))
