"""The rule `placeholder`: a template variable was left unfilled, as in "You work for {company}."

A slot is a name in braces. Most of this module rules out the slots that are meant to be there. Patterns that
read the text around a slot get that text with a NUL character in the slot's place.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import islice

from ctxtrace.analysis.metrics.room import ready_made_agent
from ctxtrace.checks.per_block import faults_by_key
from ctxtrace.checks.rule import MOST_LISTED, About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.listing import first_few

QUESTION = "Was a template variable left unfilled?"
EXPLANATION = """\
A warning when `{{name}}`, `${name}` or `{name}` stands in the prose of a system prompt, a profile, a memory
or a request, or stands alone where passages or history should be. Those of one prompt are one finding.

The model never gets the value. It answers without it, invents one, or repeats the braces to the user.

Code, stack traces, URL patterns, quoted wording, format examples, the layout of fields that the prompt
describes, documents, tool results and a `${name}` typed to a coding agent do not count. A slot that the model
is meant to fill, with nothing near it to say so, is a false alarm: put it in backticks."""

_NAME = r"[^\W\d]\w{1,60}+(?:\.\w{1,40}+){0,4}"
"""A variable's name of two characters or more, such as `user_name` or `company.name`."""
_DOUBLED = (
    rf"[.$]?{_NAME}(?:[ -]\w{{1,40}}+|\[['\"]?\w{{1,40}}+['\"]?\]){{0,3}}(?: ?\| ?\w+)?|#[\w.]{{2,80}}+#"
)
"""What may stand in double braces, with less doubt: `user name`, `user['tier']`, Dify's `#name#`."""
_SLOT = lazy_pattern(rf"\{{(?:\{{ ?(?:{_DOUBLED}) ?\}}|{_NAME})\}}(?!\}})")
"""A slot: `{name}` or `{{ name }}`, but not `{a}`, `{1, 2}` or `{}`."""
_CODE = lazy_pattern(
    r"""(```|~~~).*?(?:\1|\Z) | `[^`\n]{1,300}` | \$\$.{1,400}?\$\$ | <!--.{1,200}?-->
    | <((?:\w{1,20}[_-])?(?:example|format|template|code|schema)s?)(?:\ [^<>]{0,200})?>.*?(?:</\2>|\Z)""",
    re.VERBOSE | re.DOTALL,
)
"""A stretch that is not prose: fenced or inline code, `$$` maths, a comment, or an `<example>` element."""
_GLUED = lazy_pattern(r"""(?:[\^\\@%=#}\]{]|\\[A-Za-z]+|[A-Za-z\d]_?|":\ ?"?)\Z""")
r"""Text that ends so as to make the next brace syntax, such as `x^`, `\frac` or `"name": "`."""
_IN_PATH = lazy_pattern(r"/[!-~]*\Z|\0[!-~]{0,80}?/|\0\.[a-z]{2,4}\b")
"""Part of a path beside a slot: `/users/{id}`, `{project}/src` or `{slug}.md`."""
_CODE_LINE = lazy_pattern(
    r"""\w\([^()]*["'] | \bf["'] | \w\ [+:]?=\ | => | [;{]\s*$ | \ --?[a-z] | </?(?:div|span|p|h\d|li|a|td)\b
    | ^\s*(?:\$|import|from\ \S+\ import|export|const|let|echo|return(?=\ [^ ]+$))\ | \\[a-z]{3}
    | ^\#\d+\  | \#\d+\ \0 | <\w+\ (?:class|style)=["']""",
    re.VERBOSE,
)
"""A sign that a line is code, such as `print(f"`, `x = `, a final `;`, `import`, HTML or a stack's `#5`."""
_SHOWS_FORM = lazy_pattern(
    r"""(?i)\b(?:format(?:s|ted)?|templates?|examples?|e\.g|such\ as|patterns?|syntax|the\ form|as\ follows
        | like(?=\ this|\ so|:|\ ["'“])
        | (?:reply|respond|answer|end|start|begin|close|sign\ off)\ with(?=:|\W*$)
        | (?:say|write|output|print|reply|respond|return)(?=:|\ ["'“]))\b
    | 格式|模板|模版|示例|范例|範例|例如|比如|形如|句式|话术
    | (?<!资料|材料|文档|信息|下文|知识|识库)(?:回复|回答|输出)[:：“「]""",
    re.VERBOSE,
)
"""Words that introduce an example or a form of answer, such as "Use the format" or "Reply with:"."""
_ASKS_FOR_FORM = lazy_pattern(
    r"""(?i)\b(?:answer|output|response|reply)\ (?:as\ (?:\{\w+\}\W*)*$|in\ <\w+>$
        | (?:must|should)\ (?:be|read|look)[\w ]{0,20}:)
    | \b(?:finish|conclude|end|start|begin)\ with\ [\w ]{1,20}: | \bcit(?:e|ations?)\b.*\[$
    | ^\#+\ (?:output|response|输出)\W*$ | (?:最后|第)一行[^，。]{0,6}[:：]""",
    re.VERBOSE,
)
"""Words that lay down what the model is to write, such as "Your output must be:" or "Cite sources as ["."""
_LAYOUT = lazy_pattern(r"(?i)following (?:way|format|structure|layout|template)|(?:以下|如下)(?:格式|结构)")
"""Words that introduce a layout, such as "structured in the following way"."""
_ABOUT_SLOTS = lazy_pattern(
    r"(?i)\b(?:placeholders?|variables?|braces|f-strings?|jinja2?|mustache|handlebars|interpolat\w+)\b"
    r"|占位|佔位|变量|變數|花括号|大括号"
)
"""Words that talk about slots, as in "Keep placeholders such as {count} intact"."""
_EXPLAINED = lazy_pattern(
    r"(?i)(?:\b(?:replace|substitute|fill in|where)|其中) ?\0|\0 ?(?:stands for|替换|表示|代表)"
)
"""A slot that the text explains, as in "Replace {city} with the city"."""
_QUOTED = lazy_pattern(r'"[^"]*"|“[^“”]*”|「[^「」]*」')
_SENTENCE_END = lazy_pattern(r"(?<!e\.g)[.!?] |[。！？]")
_SHELL_VARIABLE = lazy_pattern(
    r"\$\{(?:\w*_)?(?:HOME|PATH|DIR|ROOT|PWD|USER|SHELL|KEY|TOKEN|PASSWORD|SECRET)\}"
)
"""A well-known shell variable, such as `${HOME}` or `${BUILD_DIR}`."""
_ASKS_ABOUT_TEXT = lazy_pattern(
    r"(?i)\b(?:why|how (?:do|can|to)|translate|rewrite|proofread|fix|bug|shows?|says?|prints?|code|prompt)\b"
    r"|stack trace|traceback|uncaught|exception:|error:|报错"
    r"|为什么|為什麼|翻译|翻譯|改写|显示|代码|提示词"
)
"""Words of a user who shows a text or an error, as in "Why does my email say Dear {first_name}?"."""
_INPUT_NAMES = ("question", "query", "input", "context", "text")
"""The usual names of the slot through which a template takes its input."""
_PROMPTS = (Source.SYSTEM, Source.PROFILE, Source.MEMORY)
_FILLED_IN = (Source.RETRIEVAL, Source.SUMMARY, Source.HISTORY, Source.OTHER)
"""Sources that a template fills in. A slot counts there only if it stands alone under its heading."""
_LONGEST_FILLED_IN = 200
"""Characters. A block of those sources that is this long has been filled."""
_LONGEST_REQUEST = 2500
"""Characters. A longer request is taken for a pasted document."""
_REACH = 300
"""The characters on each side of a slot that are read to tell what it is."""
_SHOWN_BEFORE, _SHOWN_AFTER = 60, 40
"""The characters on each side of a slot that its evidence shows."""
_MOST_SLOTS = 1000
"""The most slots that are examined in one text."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    unfilled, described_fields = cache(_unfilled), cache(_described_fields)

    def inspect(block: Block, step: Step) -> Iterator[tuple[Hashable, dict[str, str]]]:
        if "{" in block.text and _is_prompt(block):
            fields = described_fields((block.whole or block).text)
            slots = {
                slot: at for slot, at in unfilled(block.text).items() if slot.strip("${} ") not in fields
            }
            if block.role == "user" and ready_made_agent(step.trace):  # there `${name}` is the shell's
                slots = {slot: at for slot, at in slots.items() if not slot.startswith("$")}
            if slots:
                yield block.role == "user", slots  # one finding for user messages, and one for the rest

    for lane in lanes_of(traces):
        notes.passed(*lane)
        for key, group in faults_by_key(lane, inspect).items():
            block, first_slots = group.first
            names = list(dict.fromkeys(name for slots in group.faults.values() for name in slots))
            listed = first_few(names, MOST_LISTED)
            name, words = next(iter(first_slots.items()))
            for step in group.steps:
                arrived = (slot for _, slots in group.arrivals.get(step, ()) for slot in slots)
                notes.found(
                    step,
                    key,
                    Severity.WARNING,
                    [About("unfilled", slot.strip("${} "), slot) for slot in arrived],
                    message=f"{listed} {'was' if len(names) == 1 else 'were'} left unfilled in the prompt.",
                    evidence=excerpt(words),
                    hint="Give the template its value, and make rendering fail when one is missing.",
                    blocks=[block],
                    quotes=[words.strip("…"), name],
                )


def _is_prompt(block: Block) -> bool:
    """Whether a block is the application's own wording, and not a document or a question about a template."""
    text = block.text
    if block.data is not None or block.role in ("assistant", "tool") or _SHOWS_FORM.search(block.name):
        return False
    if block.is_request:
        is_about_template = (cue.search(text) for cue in (_ABOUT_SLOTS, _ASKS_ABOUT_TEXT, _SHOWS_FORM))
        return len(text) <= _LONGEST_REQUEST and (not any(is_about_template) or _has_input_slot(text))
    if block.source in _FILLED_IN:
        slot_alone = rf"(?:^|[:：>】\n])\s*\$?{_SLOT.pattern}\s*(?:</|-*\s*$)"  # such as "Context: {context}"
        return len(text) < _LONGEST_FILLED_IN and bool(re.search(slot_alone, text))
    return block.source in _PROMPTS


def _described_fields(prompt: str) -> set[str]:
    """The names that a prompt lists in backticks before it shows their layout, as DSPy's prompts do."""
    layout = _LAYOUT.search(prompt)
    return set(re.findall(r"`(\w+)`", prompt[: layout.start()])) if layout else set()


def _has_input_slot(text: str) -> bool:
    """Whether a slot for input opens the text or follows a colon, as in "Translate into French: {text}"."""
    starts = (slot.start() for slot in _SLOT.finditer(text) if slot[0].strip("{ }") in _INPUT_NAMES)
    return any(re.search(r"(?:^|[:：]\s*)\$?\Z", text[max(0, start - 4) : start]) for start in starts)


def _unfilled(text: str) -> dict[str, str]:
    """The slots in a text that look unfilled, each with the words around it.

    A slot that the text explains in one place is taken to be meant everywhere in it.
    """
    if not _SLOT.search(text):
        return {}
    prose = _CODE.sub(lambda code: " " * len(code[0]), text)
    slots: dict[str, str] = {}
    meant: set[str] = set()
    layout = _LAYOUT.search(prose)
    assigned = set(re.findall(r"(?m)^(\w+)=", prose))  # the variables of a pasted script
    for slot in islice(_SLOT.finditer(prose), _MOST_SLOTS):
        start, end = slot.span()
        if prose.endswith("$", 0, start):
            start -= 1
        name = prose[start:end]
        before, after = prose[max(0, start - _REACH) : start], prose[end : end + _REACH]
        left, right = before.rpartition("\n")[2], after.partition("\n")[0]
        sentence = f"{_SENTENCE_END.split(left)[-1]}\0{_SENTENCE_END.split(right)[0]}"
        is_line_of_layout = (
            layout
            and layout.end() < start
            and (not (left + right).strip() or _is_form(prose[layout.end() : end + len(right)]))
        )
        is_assigned = name.startswith("$") and name.strip("${}") in assigned
        if is_line_of_layout or is_assigned or _ABOUT_SLOTS.search(sentence) or _EXPLAINED.search(sentence):
            meant.add(name)
        elif not (name in slots or _is_code(name, left, right) or _is_example(sentence, before, left, right)):
            slots[name] = _words_around(text, start, end)
    return {name: words for name, words in slots.items() if name not in meant}


def _words_around(text: str, start: int, end: int) -> str:
    """A slot with the nearest whole words of its line. "…" marks where the line goes on."""
    left = text[max(0, start - _REACH) : start].rpartition("\n")[2]
    right = text[end : end + _REACH].partition("\n")[0]
    if len(left) > _SHOWN_BEFORE:
        left = "…" + re.sub(r"\A[!-~]* ", "", left[-_SHOWN_BEFORE - 1 :])
    if len(right) > _SHOWN_AFTER:
        right = re.sub(r" [!-~]*\Z", "", right[: _SHOWN_AFTER + 1]) + "…"
    return left + text[start:end] + right


def _is_form(text: str) -> bool:
    """Whether every line after the first is a label and a slot, such as "Title: {title}", or else blank."""
    lines = text.splitlines()[1:] if len(text) <= _LONGEST_REQUEST else []
    return bool(lines) and all(
        re.fullmatch(r"\s*(?:[^:：{]{1,40}[:：]\W*\{+\w+\}\W*)?", line) for line in lines
    )


def _is_code(name: str, left: str, right: str) -> bool:
    """Whether a slot is part of code, a formula or a path. `left` and `right` are the rest of its line."""
    word = re.sub(r"</?[\w-]+>", " ", f"{left.rpartition(' ')[2]}\0{right.partition(' ')[0]}")
    is_syntax = _GLUED.search(left[-20:]) or _SHELL_VARIABLE.match(name)
    is_in_path = _IN_PATH.search(word.partition("\0")[0]) or _IN_PATH.match(word, word.index("\0"))
    return bool(is_syntax or is_in_path or _CODE_LINE.search(f"{left}\0{right}"))


def _is_example(sentence: str, before: str, left: str, right: str) -> bool:
    """Whether a slot is in an example. `before` is the text before it, `left` and `right` its own line's.

    Its sentence may say so ("Use the format {year}"), or a heading or a line that ends in a colon above it.
    It may also be in quoted wording ('Say "Hello {name}"'), unless it is all that is quoted ('"{question}"').
    """
    opening, _, ending = sentence.partition("\0")
    if _introduces_form(opening) or re.match(r"\W{0,3}(?:format|的?格式)", ending):
        return True
    if any("\0" in quote and len(quote) > len('"\0"') for quote in _QUOTED.findall(f"{left}\0{right}")):
        return True
    *earlier, paragraph = re.split(r"\n\s*\n", before)
    above = paragraph.splitlines()[:-1] if left else paragraph.splitlines()
    if earlier:
        above += earlier[-1].splitlines()[-1:]
    leads = (line for line in above if line.rstrip(" *\r").endswith((":", "：")) or line.startswith("#"))
    return any(_introduces_form(_SENTENCE_END.split(line)[-1]) for line in leads)


def _introduces_form(words: str) -> bool:
    return bool(_SHOWS_FORM.search(words) or _ASKS_FOR_FORM.search(words))


RULE = Rule("placeholder", QUESTION, EXPLANATION, _judge, Severity.WARNING)
