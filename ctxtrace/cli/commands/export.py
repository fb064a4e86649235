"""`export`."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from ctxtrace import settings
from ctxtrace.cli.arguments import Ref
from ctxtrace.cli.output import Output, note, until_pipe_closes
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Run, Step, Trace


class Kind(StrEnum):
    HTML = "html"
    JSON = "json"
    JSONL = "jsonl"


_SUFFIXES = {f".{kind}": kind for kind in Kind} | {".htm": Kind.HTML, ".ndjson": Kind.JSONL}


def export(
    ref: Ref = None,
    format: Annotated[
        Kind | None, typer.Option(case_sensitive=False, help="Left out: the file's suffix, or json.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Left out: standard output.")
    ] = None,
    redact: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Mask this too, beside the `redact` setting. May be repeated."),
    ] = None,
    no_content: Annotated[
        bool, typer.Option("--no-content", help="Write sizes and hashes in place of all text.")
    ] = False,
) -> None:
    """Write a run as a page to send, or as data.

    html is one page that needs only a browser, json has each step's full context, and jsonl has a row for
    each step and source and for each finding.
    """
    output = None if str(output) == "-" else output
    if not (kind := format or (_SUFFIXES.get(output.suffix.lower()) if output else Kind.JSON)):
        raise CtxtraceError(f"the name {output} tells no format. Give --format html, json or jsonl.")
    if output and output.is_file() and _is_read(output, ref):
        raise CtxtraceError(f"{output} is a trace that would be overwritten. Give -o another name.")
    with settings.fixed(_settings_with(redact or [], no_content)):
        _export(ref, kind, output)


def _settings_with(redact: Sequence[str], no_content: bool) -> settings.Settings:
    """The user's settings, made stricter by the flags."""
    own = settings.current()
    own = replace(own, redact=(*own.redact, *map(_pattern, redact)))
    if no_content or not own.content:
        # Constraints in the settings are words of the run too, and a page would list them.
        return replace(own, content=False, constraints=None)
    return own


def _pattern(text: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise CtxtraceError(f"--redact '{text}' is not a regular expression: {error}.") from None
    if pattern.fullmatch(""):
        raise CtxtraceError(f"--redact '{text}' matches empty text. Make it need at least one character.")
    return pattern


def _export(ref: str | None, kind: Kind, output: Path | None) -> None:
    from ctxtrace.report.export import contexts, rows

    traces = _one_at_a_time(ref)
    chosen = chain([next(traces)], traces)  # a bad reference fails before anything is written
    pieces = {Kind.HTML: _page, Kind.JSON: contexts, Kind.JSONL: rows}[kind](chosen)
    if output:
        _write(output, pieces)
        note(f"wrote {output}.")
    else:
        Output()
        with until_pipe_closes():
            for piece in pieces:
                print(piece, end="")


def _one_at_a_time(ref: str | None) -> Iterator[tuple[Trace, Sequence[Step]]]:
    from ctxtrace.importers.files import files_under, runs_if_log
    from ctxtrace.traces.load import load_runs, reported, split_step, step_at
    from ctxtrace.traces.many.bundles import bundled
    from ctxtrace.traces.many.read import ids_in

    name, number = split_step(ref)
    if number is not None:
        step = step_at(_trace_to_send(load_runs(name)[-1]), number)
        yield step.trace, [step]
        return
    if ref and os.path.isdir(ref):  # noqa: PTH112 - Path.is_dir raises on a long id
        bundles = bundled((file, ids_in(file)) for file in files_under(ref))
        parts = ([part for file in files for part in runs_if_log(file)] for files in bundles)
        runs: Iterable[Run] = chain.from_iterable(map(reported, parts))
    else:
        runs = load_runs(ref)
    trace = None
    for trace in map(_trace_to_send, runs):
        yield trace, trace.steps
    if trace is None:
        raise CtxtraceError(f"{ref} holds no recorded step.")


def _trace_to_send(run: Run) -> Trace:
    """The text goes before the run is interpreted, so that no name or finding can be cut from it."""
    from ctxtrace.traces.build import interpret
    from ctxtrace.traces.privacy import without_content

    return interpret(run if settings.current().content else without_content(run))


def _page(chosen: Iterable[tuple[Trace, Sequence[Step]]]) -> Iterator[str]:
    from ctxtrace.report.html import page

    (trace, steps), *others = islice(chosen, 2)
    if others:
        raise CtxtraceError(
            f"a page shows one run, and there are several, such as {trace.id} and {others[0][0].id}. "
            "Give the id or the file of one."
        )
    yield page(trace, steps[0] if len(steps) == 1 else None)


def _is_read(output: Path, ref: str | None) -> bool:
    """Under any name. In a folder that is read, an earlier export may be replaced, and a trace may not."""
    from ctxtrace.importers.files import files_under
    from ctxtrace.store.find import is_path
    from ctxtrace.traces.load import split_step
    from ctxtrace.traces.many.read import ids_in

    name = str(split_step(ref)[0] or "")
    if name == "-":
        with suppress(OSError):
            return os.path.samestat(os.fstat(0), output.stat())
        return False
    place = Path(name) if is_path(name) else settings.current().dir
    if place.is_dir():
        return any(map(output.samefile, files_under(str(place)))) and bool(ids_in(output))
    return place.exists() and output.samefile(place)


def _write(output: Path, pieces: Iterable[str]) -> None:
    """Whole or not at all, so that a failure leaves an earlier export as it was."""
    is_direct = output.exists() and not output.is_file()  # such as a pipe
    draft = output if is_direct else output.resolve().with_name(f".ctxtrace-{os.getpid()}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(pieces)
        if not is_direct:
            draft.replace(output.resolve())
    except OSError as error:
        raise CtxtraceError(f"{output} cannot be written: {error.strerror}.") from None
    finally:
        if not is_direct:
            draft.unlink(missing_ok=True)
