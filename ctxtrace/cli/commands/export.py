"""`ctxtrace export`: writes traces as an HTML page, JSON or JSON Lines."""

from pathlib import Path

import click

from ctxtrace.cli.arguments import Command, flag, option, optional_ref, plugins
from ctxtrace.cli.output import Output, note
from ctxtrace.errors import CtxtraceError

_FORMAT_OF_SUFFIX = {".html": "html", ".htm": "html", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl"}


@click.command(cls=Command)
@optional_ref
@click.option(
    "--format",
    type=click.Choice(["html", "json", "jsonl"], case_sensitive=False),
    help="Left out: the file's suffix, or json.",
)
@click.option("--output", "-o", metavar="FILE", type=Path, help="Left out: standard output.")
@option("--redact", "REGEX", "Mask this too, beside the `redact` setting. May be repeated.", multiple=True)
@flag("--no-content", "Write sizes and hashes in place of all text.")
@plugins
def command(
    ref: str | None, format: str | None, output: Path | None, redact: tuple[str, ...], no_content: bool
) -> None:
    """Write a run as a page to send, or as data.

    html is one page that needs only a browser, json has each step's full context, and jsonl has a row for
    each step and source and for each finding.
    """
    from ctxtrace.report.export import html_chunks, json_chunks, jsonl_chunks
    from ctxtrace.store.whole_file import write_atomically
    from ctxtrace.workflows.export import refuse_to_overwrite_input, traces_to_export

    output = None if str(output) == "-" else output
    if format is None:
        format = _FORMAT_OF_SUFFIX.get(output.suffix.lower()) if output else "json"
    if format is None:
        raise CtxtraceError(f"the name {output} tells no format. Give --format html, json or jsonl.")
    if output:
        refuse_to_overwrite_input(output, ref)
    render = {"html": html_chunks, "json": json_chunks, "jsonl": jsonl_chunks}[format]
    with traces_to_export(ref, redact, no_content) as selection:
        if output:
            write_atomically(output, render(selection))
            note(f"wrote {output}.")
        else:
            Output().chunks(render(selection))
