"""Was a template's variable left unfilled?"""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import islice

from ctxtrace.checks.per_block import present
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.model import Block, Source, Step, Trace

_NAME = r"[^\W\d]\w{1,60}+(?:\.\w{1,40}+){0,4}"
_DOUBLED = (
    rf"[.$]?{_NAME}(?:[ -]\w{{1,40}}+|\[['\"]?\w{{1,40}}+['\"]?\]){{0,3}}(?: ?\| ?\w+)?|#[\w.]{{2,80}}+#"
)
"""Between two braces there is less doubt, so a name may be several words, a subscript or Dify's #name#."""
_SLOT = re.compile(rf"\{{(?:\{{ ?(?:{_DOUBLED}) ?\}}|{_NAME})\}}(?!\}})")
_CODE = re.compile(
    r"""(```|~~~).*?(?:\1|\Z) | `[^`\n]{1,300}` | \$\$.{1,400}?\$\$
    | <((?:\w{1,20}[_-])?(?:example|format|template|code|schema)s?)(?:\ [^<>]{0,200})?>.*?(?:</\2>|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_GLUED = re.compile(r"""(?:[\^\\@%=#}\]{]|\\[A-Za-z]+|[A-Za-z\d]_?|":\ ?"?)\Z""")
_IN_PATH = re.compile(r"/[!-~]*\Z|\0[!-~]{0,80}?/|\0\.[a-z]{2,4}\b")
_CODE_LINE = re.compile(
    r"""\w\([^()]*["'] | \bf["'] | \w\ [+:]?=\ | => | [;{]\s*$ | \ --?[a-z] | </?(?:div|span|p|h\d|li|a|td)\b
    | ^\s*(?:\$|import|from\ \S+\ import|export|const|let|echo|return(?=\ [^ ]+$))\ | \\[a-z]{3}""",
    re.VERBOSE,
)
_SHOWS_FORM = re.compile(
    r"""(?i)\b(?:format(?:s|ted)?|templates?|examples?|e\.g|such\ as|patterns?|syntax|the\ form|as\ follows
        | like(?=\ this|\ so|:|\ ["'“])
        | (?:reply|respond|answer|end|start|begin|close|sign\ off)\ with(?=:|\W*$)
        | (?:say|write|output|print|reply|respond|return)(?=:|\ ["'“]))\b
    | 格式|模板|模版|示例|范例|範例|例如|比如|形如|句式|话术
    | (?<!资料|材料|文档|信息|下文|知识|识库)(?:回复|回答|输出)[:：“「]""",
    re.VERBOSE,
)
_LAYOUT = re.compile(r"(?i)following (?:way|format|structure|layout|template)|(?:以下|如下)(?:格式|结构)")
_ABOUT_SLOTS = re.compile(
    r"(?i)\b(?:placeholders?|variables?|braces|f-strings?|jinja2?|mustache|handlebars|interpolat\w+)\b"
    r"|占位|佔位|变量|變數|花括号|大括号"
)
_EXPLAINED = re.compile(
    r"(?i)(?:\b(?:replace|substitute|fill in|where)|其中) ?\0|\0 ?(?:stands for|替换|表示|代表)"
)
_QUOTED = re.compile(r'"[^"]*"|“[^“”]*”|「[^「」]*」')
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?] |[。！？]")
_SHELL_VARIABLE = re.compile(
    r"\$\{(?:\w*_)?(?:HOME|PATH|DIR|ROOT|PWD|USER|SHELL|KEY|TOKEN|PASSWORD|SECRET)\}"
)
_ASKS_ABOUT_TEXT = re.compile(
    r"(?i)\b(?:why|how (?:do|can|to)|translate|rewrite|proofread|fix|bug|shows?|says?|prints?|code|prompt)\b"
    r"|为什么|為什麼|翻译|翻譯|改写|显示|代码|提示词"
)
_PROMPTS = (Source.SYSTEM, Source.PROFILE, Source.MEMORY)
_FILLED_IN = (Source.RETRIEVAL, Source.SUMMARY, Source.HISTORY, Source.OTHER)
_REACH = 300
"""Characters on each side of a slot that can show what it is."""
_LONGEST_TYPED = 2500
_MOST_SLOTS = 1000


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    unfilled = cache(_unfilled)

    def inspect(block: Block, _: Step) -> Iterator[tuple[Hashable, dict[str, str]]]:
        if "{" in block.text and _is_prompt(block) and (slots := unfilled(block.text)):
            yield block.role == "user", slots

    for lane in lanes_of(traces):
        for step in lane:
            notes.passed(step)
        for key, group in present(lane, inspect).items():
            block, slots = group.first
            names = list(dict.fromkeys(name for found in group.faults.values() for name in found))
            listed = ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
            name, words = next(iter(slots.items()))
            for step in group.steps:
                arrived = (slot for _, found in group.arrivals.get(step, ()) for slot in found)
                notes.found(
                    step,
                    key,
                    Severity.WARNING,
                    [About("unfilled", slot.strip("${} "), slot) for slot in arrived],
                    section=block.name,
                    message=f"{listed} {'was' if len(names) == 1 else 'were'} left unfilled in the prompt.",
                    evidence=excerpt(words),
                    hint="Give the template its value, and make rendering fail when one is missing.",
                    blocks=[block],
                    quotes=[words, name],
                )


def _is_prompt(block: Block) -> bool:
    """The application's own wording, as against a document, or a person's question about a template."""
    text = block.text
    if block.data is not None or block.role in ("assistant", "tool") or _SHOWS_FORM.search(block.name):
        return False
    if block.is_request:
        if len(text) > _LONGEST_TYPED:
            return False
        return not any(cue.search(text) for cue in (_ABOUT_SLOTS, _ASKS_ABOUT_TEXT, _SHOWS_FORM)) or any(
            re.search(r"(?:^|[:：]\s*)\$?\Z", text[max(0, slot.start() - 4) : slot.start()])
            for slot in _SLOT.finditer(text)
            if slot[0].strip("{ }") in ("question", "query", "input", "context", "text")
        )
    if block.source in _FILLED_IN:  # only if the slot is all that stands under its heading
        return len(text) < 200 and bool(
            re.search(rf"(?:^|[:：>】\n])\s*\$?{_SLOT.pattern}\s*(?:</|-*\s*$)", text)
        )
    return block.source in _PROMPTS


def _unfilled(text: str) -> dict[str, str]:
    """Each slot, with the words round it."""
    if not _SLOT.search(text):
        return {}
    prose = _CODE.sub(lambda code: " " * len(code[0]), text)
    found: dict[str, str] = {}
    meant: set[str] = set()
    layout = _LAYOUT.search(prose)
    for slot in islice(_SLOT.finditer(prose), _MOST_SLOTS):
        start, end = slot.start() - prose.endswith("$", 0, slot.start()), slot.end()
        name = prose[start:end]
        before, after = prose[max(0, start - _REACH) : start], prose[end : end + _REACH]
        left, right = before.rpartition("\n")[2], after.partition("\n")[0]
        sentence = f"{_SENTENCE_END.split(left)[-1]}\0{_SENTENCE_END.split(right)[0]}"
        is_laid_out = layout and layout.end() < start and not (left + right).strip()
        if is_laid_out or _ABOUT_SLOTS.search(sentence) or _EXPLAINED.search(sentence):
            meant.add(name)
        elif not (name in found or _is_code(name, left, right) or _is_example(sentence, before, left, right)):
            found[name] = text[start - min(len(left), 60) : end + min(len(right), 40)]
    return {name: words for name, words in found.items() if name not in meant}


def _is_code(name: str, left: str, right: str) -> bool:
    word = f"{left.rpartition(' ')[2]}\0{right.partition(' ')[0]}"
    word = re.sub(r"</?[\w-]+>", " ", word)
    return bool(
        _GLUED.search(left[-20:])
        or _IN_PATH.search(word.partition("\0")[0])
        or _IN_PATH.match(word, word.index("\0"))
        or _SHELL_VARIABLE.match(name)
        or _CODE_LINE.search(f"{left}\0{right}")
    )


def _is_example(sentence: str, before: str, left: str, right: str) -> bool:
    """Its sentence or the lines above say so, or it stands in quoted wording that the model is to use."""
    if _SHOWS_FORM.search(sentence.partition("\0")[0]) or re.match(
        r"\0\W{0,3}(?:format|的?格式)", sentence[sentence.index("\0") :]
    ):
        return True
    if any("\0" in quote and len(quote) > 3 for quote in _QUOTED.findall(f"{left}\0{right}")):
        return True
    *earlier, paragraph = re.split(r"\n\s*\n", before)
    leads = paragraph.splitlines()[: -1 if left else None] + (
        earlier[-1].splitlines()[-1:] if earlier else []
    )
    return any(
        _SHOWS_FORM.search(_SENTENCE_END.split(lead)[-1])
        for lead in leads
        if lead.rstrip(" *\r").endswith((":", "：")) or lead.startswith("#")
    )


RULE = Rule(
    "placeholder",
    "Was a template variable left unfilled?",
    """\
A warning when `{{name}}`, `${name}` or `{name}` stands in the prose of a system prompt, a profile, a memory
or a request, or stands alone where passages or history should be. Those of one prompt are one finding.

The model never gets the value. It answers without it, invents one, or repeats the braces to the user.

Code, URL patterns, quoted wording, format examples, documents and tool results do not count. A slot that the
model is meant to fill, with nothing near it to say so, is a false alarm: put it in backticks.""",
    _judge,
    Severity.WARNING,
)
