"""The settings of the checks. They are read here, so that a slip in one never stops a recording."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ctxtrace.checks.rule import Budget, CheckConfig, Rule, Severity
from ctxtrace.errors import CtxtraceError
from ctxtrace.names import names_in, pick, source_meant, sources_named, strings_in
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.settings import Settings

_T = TypeVar("_T")
_LEVELS = {"off": None, **{severity.value: severity for severity in Severity}}


def config_of(
    settings: Settings,
    rules: Mapping[str, Rule],
    select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
) -> CheckConfig:
    """`select` and `ignore` are the flags. A rule that a flag selects runs whatever the settings say."""

    def named(given: object, where: str) -> set[str]:
        return {pick(name, rules, "rule", where).name for name in names_in(given, where)}

    forced = named(select, "--select")
    if select and not forced:
        raise CtxtraceError("--select names no rule.")
    selected = named(settings.select, "select")
    off = named(settings.ignore, "ignore") | (rules.keys() - selected if selected else set())
    severities: dict[str, Severity] = {}
    thresholds: dict[object, float] = {}
    for name, options in _table(settings.rules, "rules"):
        rule = pick(name, rules, "rule", "rules")
        known = {"severity": None, **{threshold.name: threshold for threshold in rule.thresholds}}
        where = f"rules.{rule.name}"
        for key, value in options.items() if isinstance(options, Mapping) else [("severity", options)]:
            if threshold := pick(key, known, "option", where):
                parse = _share if isinstance(threshold.default, float) else _count
                thresholds[threshold] = _parsed(value, parse, f"{where}.{threshold.name}")
            elif severity := pick("off" if value is False else value, _LEVELS, "severity", where):
                severities[rule.name] = severity
            else:
                off.add(rule.name)
    off = (rules.keys() - forced if forced else off) | named(ignore, "--ignore")
    budgets = {
        source_meant(name, "budgets"): _parsed(most, _budget, f"budgets.{name}")
        for name, most in _table(settings.budgets, "budgets")
    }
    order = sources_named(settings.order, "order")
    if twice := next((source for source in order if order.count(source) > 1), None):
        raise CtxtraceError(f"order names {twice} twice.")
    # Masked like the contexts in which they are looked for.
    constraints = [masked(text, settings.redact) for text in strings_in(settings.constraints, "constraints")]
    return CheckConfig(frozenset(off), severities, thresholds, budgets, order, constraints)


def _table(given: object, where: str) -> Iterator[tuple[str, Any]]:
    try:
        table = json.loads(given) if isinstance(given, str) else {} if given is None else given
    except (ValueError, RecursionError):
        table = None
    if not isinstance(table, Mapping):
        raise CtxtraceError(f"{where} must be a table (in a variable, a JSON object), not {given!r}.")
    return ((str(key), value) for key, value in table.items())


def _budget(text: str) -> Budget:
    is_share = text.endswith("%") or 0 < float(text) < 1 or text == "1.0"
    return Budget(_share(text) if is_share else _count(text, least=0), is_share)


def _share(text: str) -> float:
    if not 0 <= (share := float(text[:-1]) / 100 if text.endswith("%") else float(text)) <= 1:
        raise ValueError
    return share


def _count(text: str, least: int = 1) -> int:
    if (count := float(text)) < least or not count.is_integer():
        raise ValueError
    return int(count)


_WANTED: dict[object, str] = {
    _count: "a whole number above 0",
    _share: 'a share, such as "80%" or 0.8',
    _budget: 'a number of tokens, or a share such as "50%" or 0.5',
}


def _parsed(value: object, parse: Callable[[str], _T], where: str) -> _T:
    try:
        return parse(str(value).strip())
    except ValueError:
        raise CtxtraceError(f"{where} must be {_WANTED[parse]}, not {value!r}.") from None
