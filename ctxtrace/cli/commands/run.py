"""The `run` command."""

from contextlib import suppress

import click

from ctxtrace.cli.arguments import Command, argument
from ctxtrace.cli.output import note, warnings_as_notes


@click.command(cls=Command, context_settings={"allow_interspersed_args": False})
@argument("words", "COMMAND", "Such as: -- python app.py, or -- claude", nargs=-1, required=True)
@click.option(
    "--proxy/--no-proxy",
    default=None,
    help="Record through a local proxy. The default for coding agents, node, npx, bun and deno.",
)
def command(words: tuple[str, ...], proxy: bool | None) -> None:
    """Record a program or a coding agent without editing it.

    Records its Python children too, and ends with its exit status.
    """
    from ctxtrace.record.launch.child import end_with
    from ctxtrace.record.launch.run import run_recorded

    with warnings_as_notes():
        status, sentences = run_recorded(list(words), proxy, note)
    with suppress(OSError):  # a closed terminal must not change the status
        for sentence in sentences:
            note(sentence)
    end_with(status)
